"""A config flows one way: it is read, the flags are applied as edits, and it is validated."""

from mad_mm.config.edits import edit, edited
from mad_mm.config.flags import load_config
from mad_mm.config.reading import ConfigLike, parse_options, read_config
from mad_mm.config.validation import validate

__all__ = [
    'ConfigLike',
    'edit',
    'edited',
    'load_config',
    'parse_options',
    'read_config',
    'validate',
]
