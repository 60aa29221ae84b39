"""Loading a config and applying flags to it. The result reruns without the flags."""

import copy
import os
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import torch
from mmengine import Config, DictAction
from mmengine.registry import init_default_scope
from mmengine.utils import import_modules_from_strings

from mad_mm import config_path
from mad_mm.apis.adoption import adopt, drop_removed_hooks, unite_classes
from mad_mm.apis.domains import locate, set_reading, set_source, set_targets
from mad_mm.apis.schedule import fit_accumulation, set_steps
from mad_mm.apis.speed import set_amp, set_fast
from mad_mm.errors import UserError
from mad_mm.registry import type_name

ConfigLike: TypeAlias = str | Path | Config
_STACK = ('mad_mm', 'mmengine', 'mmcv', 'mmseg', 'mmdet', 'mmpretrain', 'torch')
_REJECTIONS = (LookupError, TypeError, ValueError, AssertionError, ImportError, OSError)


class VerbatimConfig(Config):
    """A config whose text reads back as itself. MMEngine would expand a name's ``{{ ... }}``."""

    @property
    def pretty_text(self) -> str:
        return super().pretty_text.replace('{{', '\\x7b\\x7b')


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
            if imports := source.get('custom_imports'):  # They may lie beside it, or here.
                folders = str(path.absolute().parent), os.getcwd()
                sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
                import_modules_from_strings(**imports)
    config = copied(source)
    with blame_config(source.filename):
        config.merge_from_dict(dict(cfg_options or {}))
    if 'model' not in config:
        raise UserError(f'{source.filename}: defines no model.\nGive a whole config, not a part.')
    config.setdefault('default_scope', 'mmseg')
    init_default_scope(config.default_scope)
    return config


def load_config(
    config: ConfigLike,
    *,
    work_dir: str | Path | None = None,
    source: str | None = None,
    targets: Sequence[str] = (),
    data_root: str | Path | None = None,
    data: Mapping[str, str | Path] | None = None,
    skip_faulty: bool = False,
    max_megapixels: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    amp: bool = False,
    fast: bool = False,
    launcher: str = 'none',
    cfg_options: Mapping[str, Any] | None = None,
    processes: int | None = None,
) -> Config:
    """Read a config and apply the command line's flags, of the same names, to it.

    With ``processes``, gradient accumulation is fitted to that many.
    """
    config, typed = read_config(config), dict(cfg_options or {})
    with blame_config(config.filename):
        # Options that reach into a stock test set must find it before it is wrapped.
        wrapped = type_name((config.get('test_dataloader') or {}).get('dataset')) == 'Domains'
        stock = [] if wrapped else [key for key in typed if key.startswith('test_')]
        config.merge_from_dict({key: typed.pop(key) for key in stock})
        adopt(config)
        if source:
            set_source(config, source)
        if targets:
            set_targets(config, targets)
        locate(config, data_root, data or {})
        if skip_faulty:
            set_reading(config, skip_faulty=True)
        if max_megapixels is not None:
            set_reading(config, max_megapixels=max_megapixels)
        if steps is not None:
            set_steps(config, steps)
        if processes:
            fit_accumulation(config, processes, typed)
        if amp:
            set_amp(config)
        if fast:
            set_fast(config)
        if seed is not None:
            config.randomness = {**config.get('randomness', {}), 'seed': seed}
        _set_launcher(config, launcher)
        default = Path('work_dirs', Path(config.filename or 'run').stem)
        config.work_dir = str(work_dir or config.get('work_dir') or default)
        config.merge_from_dict(typed)
        drop_removed_hooks(config)
        unite_classes(config)
    seed = config.get('randomness', {}).get('seed')
    if seed is not None and seed not in range(2**32):
        raise UserError(f'The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.')
    return config


def parse_options(pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """Give the texts of ``--cfg-options`` their values, by MMEngine's rules."""
    with blame_config('--cfg-options'):
        return {key: DictAction._parse_iterable(text) for key, text in pairs}


def _set_launcher(config: Config, launcher: str) -> None:
    config.launcher = launcher
    if type_name(config.get('model_wrapper_cfg')) == 'CPUDistributedDataParallel':
        del config.model_wrapper_cfg
    if launcher != 'none' and not torch.cuda.is_available():
        unused = config.get('find_unused_parameters', False)
        wrapper = dict(type='mad_mm.CPUDistributedDataParallel', find_unused_parameters=unused)
        config.setdefault('model_wrapper_cfg', wrapper)


@contextmanager
def blame_config(
    path: str | Path | None, errors: tuple[type[Exception], ...] = _REJECTIONS
) -> Iterator[None]:
    """Report the errors by which OpenMMLab rejects a config as the user's to mend."""
    try:
        yield
    except UserError:
        raise
    except errors as error:
        if os.environ.get('MAD_MM_DEBUG') or _arose_in_a_users_module(error):
            raise
        cause = ' '.join(str(error).split()).partition(' More details can be found')[0]
        cause = cause or str(traceback.extract_tb(error.__traceback__)[-1].line)
        raise UserError(
            f'{path}: {type(error).__name__}: {cause}\n'
            'Correct the config or --cfg-options. MAD_MM_DEBUG=1 shows the traceback.'
        ) from error


def _arose_in_a_users_module(error: BaseException) -> bool:
    """Tell whether the error passed through code that is neither a library's nor a config's."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get('__name__', '').partition('.')[0]
        if package and package not in _STACK and package not in sys.stdlib_module_names:
            built = frame.f_back is not None and frame.f_back.f_code.co_name == 'build_from_cfg'
            if built or 'site-packages' not in frame.f_code.co_filename:
                return True
    return False
