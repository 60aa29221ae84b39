"""What the command line and other programs call."""

from mad_mm.apis.configs import load_config, parse_options
from mad_mm.apis.demos import demo
from mad_mm.apis.testing import test
from mad_mm.apis.training import train

__all__ = ['demo', 'load_config', 'parse_options', 'test', 'train']
