"""One short function for each command. The command line and other programs call these."""

from mad_mm.apis.checking import check
from mad_mm.apis.demos import demo
from mad_mm.apis.exporting import export
from mad_mm.apis.predicting import predict
from mad_mm.apis.starting import init, parse_label_map
from mad_mm.apis.testing import test
from mad_mm.apis.training import train
from mad_mm.config import load_config, parse_options

__all__ = [
    'check',
    'demo',
    'export',
    'init',
    'load_config',
    'parse_label_map',
    'parse_options',
    'predict',
    'test',
    'train',
]
