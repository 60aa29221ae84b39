"""What the command line and other programs call."""

from mad_mm.apis.configs import load_config, parse_options
from mad_mm.apis.demos import demo
from mad_mm.apis.exporting import export
from mad_mm.apis.predicting import predict
from mad_mm.apis.testing import test
from mad_mm.apis.training import train

__all__ = ['demo', 'export', 'load_config', 'parse_options', 'predict', 'test', 'train']
