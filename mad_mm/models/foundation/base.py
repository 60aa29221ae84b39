"""What foundation backbones share: loading, the kinds of tuning, and small checkpoints."""

import importlib.util
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mad_mm.errors import UserError, abridge
from mad_mm.models.foundation.cache import FeatureCache, digest

_PACKAGES = ('transformers', 'peft', 'diskcache')
_LORA_TARGETS = ('q_proj', 'v_proj', 'query', 'value')
_RECORD_BYTES = 1024


class FoundationModel(nn.Module):
    """A pretrained ``base``, by hub name or local folder. A subclass says how it encodes.

    Args:
        tuning: ``'frozen'``, ``'lora'`` on the attention's queries and values, or ``'full'``.
            Only the last puts the base's weights into checkpoints.
        cache: Keeps a frozen base's features on disk. It pays when the same inputs recur. It is
            left alone while the base has a forward hook, such as a style layer.
        bf16: Runs a frozen base in bfloat16.
    """

    UNSUITED = ('channels-last',)
    origin: Tensor

    def __init__(
        self,
        name: str,
        *,
        revision: str | None = None,
        tuning: str = 'frozen',
        lora_rank: int = 8,
        cache: bool = False,
        bf16: bool = False,
    ) -> None:
        super().__init__()
        if tuning not in ('frozen', 'lora', 'full'):
            raise UserError(f"tuning is 'frozen', 'lora' or 'full', not {tuning!r}.")
        self.name, self.tuning, self.bf16 = name, tuning, bf16
        check_packages()
        self.cache = FeatureCache() if cache and tuning == 'frozen' else None
        self.base, commit = _load_base(name, revision)
        self._origin = dict(
            name=name, revision=commit, weights=digest(*self.base.state_dict().values())
        )
        record = json.dumps(self._origin).encode().ljust(_RECORD_BYTES)
        self.register_buffer('origin', torch.tensor(list(record), dtype=torch.uint8))
        self.trim()
        self.base.requires_grad_(tuning == 'full')
        for layer in self.base.modules() if bf16 and tuning == 'frozen' else ():
            if isinstance(layer, nn.Linear):  # Or autocast would convert it at every call.
                layer.bfloat16()
        if tuning == 'lora':
            from peft import LoraConfig, get_peft_model

            options = LoraConfig(
                r=lora_rank, lora_alpha=lora_rank, target_modules=list(_LORA_TARGETS)
            )
            self.base = get_peft_model(self.base, options)
        self._register_state_dict_hook(_drop_base)
        self.base.train(tuning != 'frozen')

    def trim(self) -> None:
        """Remove the parts of ``base`` that go unused, which distributed training would refuse."""

    def encode(self, inputs: Any) -> list[Tensor]:
        """Return the base's features for a batch."""
        raise NotImplementedError

    def recipe(self) -> Any:
        """Return all that shapes ``encode``, beside the base and the input."""
        raise NotImplementedError

    def features(self, inputs: Any) -> list[Tensor]:
        """Encode a batch, through the cache if there is one."""
        if self.tuning != 'frozen':
            return self.encode(inputs)
        device = self.origin.device
        # The run's own autocast is kept out, so that training and scoring share features.
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=self.bf16):
            if self.cache is None or _is_hooked(self.base):
                return [feature.float() for feature in self.encode(inputs)]
            config = self.base.config.to_dict() | {'_name_or_path': None}  # It names the version.
            key = digest(self._origin['weights'], config, self.recipe(), self.bf16, device.type)
            found = self.cache.fetch(key, inputs, self.encode)
        return [feature.to(device).float() for feature in found]

    def train(self, mode: bool = True) -> Any:
        super().train(mode)
        self.base.train(mode and self.tuning != 'frozen')
        return self

    def make_whole(self) -> dict[str, Any]:
        """Merge any LoRA, and keep every weight from now on. Returns the options to match."""
        if self.tuning == 'lora':
            self.base = self.base.merge_and_unload()
        self.tuning, self.cache = 'full', None
        return dict(tuning='full', cache=False, revision=self._origin['revision'])

    def untrained(self) -> dict[str, Tensor]:
        """Return the state that a checkpoint leaves to the base model."""
        state = {} if self.tuning == 'full' else self.base.state_dict(prefix='base.')
        return {key: value for key, value in state.items() if 'lora_' not in key}

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        state, prefix = args[:2]
        saved = json.loads(bytes(state.get(f'{prefix}origin', self.origin).tolist()))
        if saved['weights'] != self._origin['weights']:
            raise UserError(
                f'The checkpoint was trained on {saved["name"]} at revision {saved["revision"]}, '
                f'and {self.name} has other weights.\nSet its name and revision.'
            )
        state.update({prefix + key: value for key, value in self.untrained().items()})
        state[f'{prefix}origin'] = self.origin
        super()._load_from_state_dict(*args, **kwargs)


def _is_hooked(base: nn.Module) -> bool:
    """Tell whether a forward hook may change the features, or wants to see them made."""
    everywhere = nn.modules.module
    tables = [everywhere._global_forward_hooks, everywhere._global_forward_pre_hooks]
    for module in base.modules():
        tables += [module._forward_hooks, module._forward_pre_hooks]
    # Transformers collects hidden states through hooks of its own, which change nothing.
    return any(
        not str(getattr(hook, '__module__', '')).startswith('transformers.')
        for table in tables
        for hook in table.values()
    )


def _drop_base(module: FoundationModel, state: dict[str, Any], prefix: str, _: Any) -> None:
    for key in module.untrained():
        del state[prefix + key]


def check_packages() -> None:
    if not all(map(importlib.util.find_spec, _PACKAGES)):
        raise UserError(
            f'This model needs the extra [foundation].\nRun: pip install {" ".join(_PACKAGES)}'
        )


@contextmanager
def loading(name: str) -> Iterator[str]:
    """Yield the name as transformers takes it, keep that quiet, and explain a failure."""
    from transformers import logging

    logging.disable_progress_bar()
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield str(Path(name).expanduser())
    except (OSError, ValueError) as error:
        raise UserError(
            f'{name}: cannot be loaded ({str(error).splitlines()[0][:200]}).\n'
            'Give a Hugging Face name or a local folder, with weights in safetensors.'
        ) from error
    finally:
        logging.set_verbosity(level)


def _load_base(name: str, revision: str | None) -> tuple[Any, str | None]:
    """Return the model, and the hub commit that it came from. A local folder has none."""
    from transformers import AutoModel
    from transformers.utils import cached_file, extract_commit_hash

    with loading(name) as place:
        commit = extract_commit_hash(cached_file(place, 'config.json', revision=revision), None)
        base, report = AutoModel.from_pretrained(
            place,
            revision=commit,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    if getattr(base, 'pooler', None) is not None:  # It is often missing, and then random.
        base.pooler = None
    if unfilled := [key for key in report['missing_keys'] if not key.startswith('pooler.')]:
        raise UserError(f'{name}: has no weights for {abridge(unfilled)}.\nDownload it again.')
    return base, commit
