"""The ``mad_mm`` scope: siblings of MMSeg's registries.

MMEngine imports this module by itself when a config names ``type='mad_mm.Name'``.
"""

from mmengine import registry as root
from mmengine.registry import Registry

from mad_mm.compat import patch_stack

patch_stack()


def _sibling(parent: Registry, *packages: str) -> Registry:
    locations = [f'mad_mm.{package}' for package in packages]
    return Registry(parent.name, parent=parent, scope='mad_mm', locations=locations)


DATASETS = _sibling(root.DATASETS, 'datasets')
DATA_SAMPLERS = _sibling(root.DATA_SAMPLERS, 'datasets', 'methods')
TRANSFORMS = _sibling(root.TRANSFORMS, 'datasets', 'methods')
MODELS = _sibling(root.MODELS, 'models', 'methods')
WEIGHT_INITIALIZERS = _sibling(root.WEIGHT_INITIALIZERS, 'models')
METRICS = _sibling(root.METRICS, 'evaluation')
HOOKS = _sibling(root.HOOKS, 'engine', 'methods')
LOOPS = _sibling(root.LOOPS, 'engine')
MODEL_WRAPPERS = _sibling(root.MODEL_WRAPPERS, 'engine')
OPTIM_WRAPPERS = _sibling(root.OPTIM_WRAPPERS, 'engine')


def model_class(config: dict | None) -> type:
    """Return the class that a part of a model names, or ``object`` if it names none."""
    kind = (config or {}).get('type')
    with root.MODELS.switch_scope_and_registry(None) as registry:
        kind = registry.get(kind) if isinstance(kind, str) else kind
    return kind if isinstance(kind, type) else object


def type_name(config: dict | None) -> str:
    """Return a component's bare class name, however its ``type`` is written."""
    kind = (config or {}).get('type', '')
    return kind.rpartition('.')[2] if isinstance(kind, str) else kind.__name__
