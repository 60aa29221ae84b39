"""Reading a config from its file, into a copy that is ours to edit."""

import copy
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from mmengine import Config, DictAction
from mmengine.registry import init_default_scope
from mmengine.utils import import_modules_from_strings

from mad_mm import config_path
from mad_mm.errors import UserError, blame_config

ConfigLike: TypeAlias = str | Path | Config


def verbatim(code: str) -> str:
    """Escape the ``{{ ... }}`` in the texts of some Python code, which MMEngine would expand."""
    return code.replace('{{', '\\x7b\\x7b')


class VerbatimConfig(Config):
    """A config whose text reads back as itself."""

    @property
    def pretty_text(self) -> str:
        return verbatim(super().pretty_text)


def copied(config: Config, kind: type[Config] = VerbatimConfig) -> Config:
    """Return a deep copy that remembers its file."""
    # Formatting takes a second, and the runner prints the config at every checkpoint.
    other = kind(copy.deepcopy(config.to_dict()), format_python_code=False)
    object.__setattr__(other, '_filename', config.filename)
    return other


def read_config(source: ConfigLike, cfg_options: Mapping[str, Any] | None = None) -> Config:
    """Return a fresh copy of a config, given as a file, a shipped name or an object."""
    if not isinstance(source, Config):
        path = Path(source).expanduser()
        path = path if path.is_file() else Path(config_path(str(source)))
        with blame_config(path, (Exception,)):
            source = Config.fromfile(path, import_custom_modules=False)
            if imports := source.get('custom_imports'):
                look_for_modules_beside(path)
                import_modules_from_strings(**imports)
    config = copied(source)
    with blame_config(source.filename):
        config.merge_from_dict(dict(cfg_options or {}))
    if 'model' not in config:
        raise UserError(f'{source.filename}: defines no model.\nGive a whole config, not a part.')
    config.setdefault('default_scope', 'mmseg')
    init_default_scope(config.default_scope)
    return config


def look_for_modules_beside(config: Path) -> None:
    """Let a config's own modules lie in its folder, or in the current one."""
    folders = str(config.absolute().parent), os.getcwd()
    sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]


def parse_options(pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """Give the texts of ``--cfg-options`` their values, by MMEngine's rules.

    Args:
        pairs: Each setting's dotted name, with its value as typed.

    Example:
        >>> parse_options([('model.backbone.depth', '50'), ('crop', '(64,96)')])
        {'model.backbone.depth': 50, 'crop': (64, 96)}
    """
    with blame_config('--cfg-options'):
        return {key: DictAction._parse_iterable(text) for key, text in pairs}
