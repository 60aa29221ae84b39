"""Config edits for ``--amp`` and ``--fast``."""

import importlib.util

import torch
from mmengine import Config

from mad_mm.errors import UserError
from mad_mm.registry import type_name

_FOUNDATION = ('DINOv2', 'TextEncoder')


def set_amp(config: Config) -> None:
    """Train in mixed precision."""
    wrapper = config.optim_wrapper
    if type_name(wrapper) not in ('', 'OptimWrapper', 'AmpOptimWrapper', 'CPUAmpOptimWrapper'):
        raise UserError(f'--amp needs optim_wrapper.type OptimWrapper, not {wrapper.type}.')
    if torch.cuda.is_available():
        wrapper.type = 'AmpOptimWrapper'
        wrapper.setdefault('loss_scale', 'dynamic')
    else:
        wrapper.type = 'mad_mm.CPUAmpOptimWrapper'
        for key in ('loss_scale', 'dtype'):
            wrapper.pop(key, None)


def set_fast(config: Config) -> None:
    """Turn on what suits this hardware and model, and name it in ``config.fast``."""
    backbone, optimizer = (
        type_name(config.model.get('backbone')),
        config.optim_wrapper.get('optimizer'),
    )
    heads = [config.model.get(key) for key in ('decode_head', 'auxiliary_head')]
    fused = [h for h in heads if isinstance(h, dict) and type_name(h).startswith(('MAD', 'Fused'))]
    fits = {
        'bf16': backbone != 'MLP',
        'channels-last': backbone not in ('MLP', 'PointNet', *_FOUNDATION),
        'compiled loss': fused,
        'fused Adam': type_name(optimizer) in ('Adam', 'AdamW'),
    }
    config.fast = chosen = [name for name in hardware_choices() if fits[name]]
    if 'bf16' in chosen:
        set_amp(config)
        if backbone in _FOUNDATION:
            config.model.backbone.bf16 = True
        if torch.cuda.is_available():
            config.optim_wrapper.dtype = 'bfloat16'
    if 'channels-last' in chosen:
        config.default_hooks.layout = dict(type='mad_mm.ChannelsLastHook')
    if 'fused Adam' in chosen:
        optimizer.fused = True
    for head in fused if 'compiled loss' in chosen else ():
        head.setdefault('loss_form', 'compiled')


def hardware_choices() -> list[str]:
    """Name what this machine gains from."""
    if torch.cuda.is_available():
        modern = torch.cuda.get_device_capability() >= (8, 0)
        suits = {
            'bf16': modern,
            'channels-last': modern,
            'compiled loss': modern and importlib.util.find_spec('triton') is not None,
        }
    else:
        # Emulated bf16, and channels-last without AVX-512, can be slower than neither.
        suits = {
            'bf16': getattr(torch.cpu, '_is_avx512_bf16_supported', bool)(),
            'channels-last': torch.backends.cpu.get_cpu_capability() == 'AVX512',
            'fused Adam': torch.__version__ >= '2.6',
        }
    return [name for name, suited in suits.items() if suited]
