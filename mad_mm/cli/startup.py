"""Importing the stack for a command, without what takes long and is seldom needed."""

import gc
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Hide transformers, which MMEngine imports whole for one optimizer, and pause the collector.

    ``check_training`` registers that optimizer for a config that names it.
    """
    hidden = 'transformers' not in sys.modules and importlib.util.find_spec('transformers')
    if hidden:
        sys.modules['transformers'] = None  # type: ignore[assignment]
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # MMEngine collects garbage for each dataset. This spares it the imports.
        gc.enable()
        if hidden:
            del sys.modules['transformers']
