"""A package's public names, each imported at its first use.

That lets the commands which need no model start without PyTorch.
"""

import importlib
import importlib.util
from collections.abc import Callable, Mapping
from typing import Any

Homes = Mapping[str, str]
"""From a module, as a relative import names it, to its public names with spaces between."""


def names_in(homes: Homes) -> list[str]:
    """Return a package's ``__all__``."""
    return sorted(name for names in homes.values() for name in names.split())


def on_first_use(package: str, homes: Homes) -> Callable[[str], Any]:
    """Return a package's ``__getattr__``, which also finds its modules."""

    def find(name: str) -> Any:
        for home, names in homes.items():
            if name in names.split():
                return getattr(importlib.import_module(home, package), name)
        if name.isidentifier() and importlib.util.find_spec(f'{package}.{name}'):
            return importlib.import_module(f'{package}.{name}')
        raise AttributeError(f'module {package!r} has no attribute {name!r}')

    return find


def modules_of(package: str) -> list[str]:
    """Return the modules of a package's own that its ``HOMES`` lists."""
    homes = importlib.import_module(package).HOMES
    return [package + home for home in homes if home.startswith('.')]
