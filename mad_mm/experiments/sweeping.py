"""``sweep`` and ``compare``: methods × sources × seeds, each run in a folder of its own."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.registry import DATASETS

from mad_mm import config_path
from mad_mm.apis import load_config
from mad_mm.apis.configs import blame_config
from mad_mm.apis.quiet import quietly, shown
from mad_mm.apis.work_dir import locked
from mad_mm.datasets.configs import data_places, domain_name, leaves
from mad_mm.datasets.domains import reader_of
from mad_mm.engine.experiment import scoring_settings, settings_of
from mad_mm.errors import UserError, abridge
from mad_mm.experiments.earlier_runs import refuse_other_data, refuse_other_settings
from mad_mm.experiments.inspection import FREQUENCY_FILE, SAMPLES_FILE
from mad_mm.experiments.jobs import run_all
from mad_mm.experiments.manifest import ERROR_FILE, Cell, merged, read_manifest, write_manifest
from mad_mm.experiments.methods import (
    Entry,
    Method,
    choose_baselines,
    expand,
    mad_twin,
    read_methods,
)
from mad_mm.experiments.paired import Difference
from mad_mm.experiments.reporting import report
from mad_mm.experiments.worker import Run
from mad_mm.outputs import refuse_among_inputs
from mad_mm.progress import say

MAX_RUNS = 10_000
_DEFINED = ('seeds', 'first_seed', 'grid', 'sources', 'targets', 'frequencies')
Grid = Mapping[str, Sequence[Any]]


@quietly()
def sweep(configs: Sequence[Entry], out: str | Path, **flags: Any) -> list[Path]:
    """Run configs, or one sweep definition, and return the runs' folders.

    The flags are the command's. A failed run raises once the others are done.
    """
    entries, defined = _definition(configs)
    flags = defined | flags
    methods = expand(read_methods(entries), flags.pop('grid', None) or {})
    choose_baselines(methods, twins=True)
    runs = _sweep(methods, Path(out), **flags)
    if not flags.get('dry_run'):
        _refuse_failures(runs)
        say(f'All {len(runs)} runs are finished. Next:\n  mad-mm report {out}')
    return [run.folder for run in runs]


@quietly()
def compare(
    configs: Sequence[Entry] | str | Path,
    out: str | Path | None = None,
    *,
    grid: Grid | None = None,
    **flags: Any,
) -> dict[str, Difference]:
    """Sweep a config and its MAD twin, or several configs against the first, and report."""
    methods = read_methods([configs] if isinstance(configs, str | Path) else configs)
    out = Path(out or f'work_dirs/compare_{Path(methods[0].config.filename).stem}')
    methods = expand(methods if methods[1:] else [*methods, mad_twin(methods[0])], grid or {})
    choose_baselines(methods, twins=False)
    runs = _sweep(methods, out, **flags)
    if flags.get('dry_run'):
        return {}
    verdicts = report(out) if any(map(Run.is_finished, runs)) else {}
    _refuse_failures(runs)
    return verdicts


def _definition(configs: Sequence[Entry]) -> tuple[Sequence[Entry], dict[str, Any]]:
    """Return the configs and flags that a sweep definition holds, if one is given."""
    configs = [configs] if isinstance(configs, str | Path) else configs
    if len(configs) != 1 or not isinstance(configs[0], str | Path):
        return configs, {}
    path = Path(configs[0]) if Path(configs[0]).is_file() else Path(config_path(str(configs[0])))
    with blame_config(path, (Exception,)):
        content = Config.fromfile(path, import_custom_modules=False).to_dict()
    if 'configs' not in content:
        return configs, {}
    pairs: list[Any] = [(one, {}) if isinstance(one, str) else one for one in content['configs']]
    entries = [
        (path.parent / one if one.endswith('.py') else one, options) for one, options in pairs
    ]
    return entries, {name: content[name] for name in _DEFINED if name in content}


def _sweep(
    methods: list[Method],
    out: Path,
    *,
    seeds: int = 5,
    first_seed: int = 0,
    sources: Sequence[str] = (),
    frequencies: bool = False,
    jobs: int = 1,
    slurm: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    **flags: Any,
) -> list[Run]:
    if min(seeds, jobs) < 1 or first_seed < 0 or seeds * len(methods) > MAX_RUNS:
        raise UserError(f'--seeds and --jobs must be at least 1, with at most {MAX_RUNS:,} runs.')
    out, numbers = out.absolute(), list(range(first_seed, first_seed + seeds))
    plans = [plan for method in methods for plan in _plans(method, sources, numbers, flags)]
    runs = []
    for seed in numbers:  # Whole seeds come first, so that a stopped sweep has whole pairs.
        for cell, method, own, task in plans:
            if frequencies and task != 'images':
                raise UserError(f'--frequencies is for image classifiers, not {method.name}.')
            extras = [SAMPLES_FILE] * (seed == first_seed and task != 'counts')
            extras += [FREQUENCY_FILE] * frequencies
            config = method.config.to_dict(), method.config.filename
            runs.append(Run(out / cell.folder(seed), *config, dict(own, seed=seed), extras))
    waiting = [run for run in runs if not run.is_finished()]
    earlier = read_manifest(out) if (out / 'sweep.json').exists() else []
    cells = merged(earlier, [cell for cell, *_ in plans])
    _refuse_changes(out, earlier, plans, check_data=bool(waiting))
    for run in runs if dry_run else ():
        say(f'{"finished" if run.is_finished() else "to run":<9}{shown(run.folder)}')
    say(f'{len(runs)} runs of {len(methods)} method(s); {len(runs) - len(waiting)} are finished.')
    if not dry_run:
        with locked(out):
            write_manifest(out, cells)
            for run in waiting:
                (run.folder / ERROR_FILE).unlink(missing_ok=True)
            run_all(waiting, out, jobs, slurm)
    return runs


def _refuse_changes(out: Path, earlier: list[Cell], plans: list[Any], *, check_data: bool) -> None:
    listed, sources = {cell.folder(0): cell for cell in earlier}, set()
    for cell, method, flags, _ in plans:
        config = load_config(method.config, processes=1, **flags)
        refuse_among_inputs([out], data_places(config), '--out')
        refuse_other_settings(out, cell, listed.get(cell.folder(0)), config)
        if check_data and cell.source not in sources:
            refuse_other_data(out, cell, config)
            sources.add(cell.source)


def _plans(
    method: Method, sources: Sequence[str], seeds: list[int], flags: dict[str, Any]
) -> Iterator[tuple[Cell, Method, dict[str, Any], str]]:
    """Yield each source's cell, the method, the flags of its runs, and its task."""
    flags = dict(flags, cfg_options={**(flags.get('cfg_options') or {}), **method.options})
    # What these two choose depends on the hardware of the job.
    speed = {name: str(flags[name]) for name in ('fast', 'amp') if flags.get(name)}
    for source in dict.fromkeys(sources) or _sources(method, flags):
        targets = [name for name in flags.get('targets', ()) if name != source]
        if flags.get('targets') and not targets:
            continue
        own: dict[str, Any] = dict(flags, source=source, targets=targets)
        config = load_config(method.config, **{k: v for k, v in own.items() if k not in speed})
        train = leaves(config.train_dataloader)[0]
        settings = settings_of(config, 'test_dataloader') | speed
        cell = Cell(
            method.name,
            method.baseline,
            domain_name(train),
            seeds,
            settings,
            scoring_settings(config),
        )
        yield cell, method, own, getattr(reader_of(train), 'TASK', 'segmentation')


def _sources(method: Method, flags: dict[str, Any]) -> list[Any]:
    """Return each domain of a classification benchmark that is on disk, or else the config's."""
    folders: dict[str, Any] = {
        name: flags.get(name) for name in ('data_root', 'data', 'cfg_options')
    }
    config = load_config(method.config, **folders)
    if not config.get('train_dataloader'):
        raise UserError(f'{config.filename}: has no train_dataloader, so it cannot be trained.')
    reader = reader_of(leaves(config.train_dataloader)[0])
    if reader is None or reader.TASK == 'segmentation' or not reader.DOMAINS:
        return [None]
    configs = (load_config(method.config, source=name, **folders) for name in reader.DOMAINS)
    trains = (leaves(one.train_dataloader)[0] for one in configs)
    built = [DATASETS.build(dict(train, lazy_init=True, pipeline=[])) for train in trains]
    if not (present := [one.domain for one in built if one.is_present()]):
        raise built[0].not_found('nothing is there')
    return present


def _refuse_failures(runs: list[Run]) -> None:
    files = [run.folder / ERROR_FILE for run in runs if not run.is_finished()]
    causes = [f'{shown(f)}: {f.read_text(encoding="utf-8").splitlines()[0]}' for f in files]
    if causes:
        lines = abridge(causes, 5, '\n')
        raise UserError(
            f'{len(causes)} of {len(runs)} runs failed:\n{lines}\nThe same command retries them.'
        )
