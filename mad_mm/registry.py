"""The ``mad_mm`` scope: siblings of MMSeg's registries.

MMEngine imports this module by itself when a config names ``type='mad_mm.Name'``.
"""

from mmengine import registry as root
from mmengine.registry import Registry

from mad_mm.compat import patch_stack

patch_stack()


def _sibling(parent: Registry, package: str) -> Registry:
    return Registry(parent.name, parent=parent, scope='mad_mm', locations=[f'mad_mm.{package}'])


DATASETS = _sibling(root.DATASETS, 'datasets')
DATA_SAMPLERS = _sibling(root.DATA_SAMPLERS, 'datasets')
TRANSFORMS = _sibling(root.TRANSFORMS, 'datasets')
MODELS = _sibling(root.MODELS, 'models')
WEIGHT_INITIALIZERS = _sibling(root.WEIGHT_INITIALIZERS, 'models')
METRICS = _sibling(root.METRICS, 'evaluation')
HOOKS = _sibling(root.HOOKS, 'engine')
LOOPS = _sibling(root.LOOPS, 'engine')
MODEL_WRAPPERS = _sibling(root.MODEL_WRAPPERS, 'engine')
OPTIM_WRAPPERS = _sibling(root.OPTIM_WRAPPERS, 'engine')


def type_name(config: dict | None) -> str:
    """Return a component's bare class name, however its ``type`` is written."""
    kind = (config or {}).get('type', '')
    return kind.rpartition('.')[2] if isinstance(kind, str) else kind.__name__
