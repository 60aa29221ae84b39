"""Questions about a model that its config answers."""

from typing import Any

from mmengine import Config


def bare(config: Config) -> Any:
    """Return the model's config, from inside any wrapper for test-time augmentation."""
    return config.model.get('module', config.model)


def main_head(config: Config) -> Any:
    """Return the config of the head that predicts. A cascade's is a list."""
    return bare(config).get('decode_head', bare(config).get('head'))


def all_heads(config: Config) -> list[Any]:
    """Return the config of every head, the auxiliary ones too."""
    found = main_head(config), bare(config).get('auxiliary_head')
    return [h for one in found for h in (one if isinstance(one, list) else [one]) if h]
