"""PyTorch's `meta` device as a stand-in for a GPU. It has shapes and no values."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

aten = torch.ops.aten
# The host must see these operations' inputs to know their result or its shape.
READING = {'_local_scalar_dense', 'nonzero', 'bincount', 'masked_select', 'equal', 'is_nonzero'}
READING |= {'_unique2', 'unique_dim', 'unique_consecutive', 'repeat_interleave'}
INDEXING = {'index', 'index_put', 'index_put_', '_index_put_impl_'}


def tensors(*values):
    return [one for one in tree_flatten(values)[0] if isinstance(one, torch.Tensor)]


def made_up(value):
    on_device = isinstance(value, torch.Tensor) and value.is_meta
    return torch.ones(value.shape, dtype=value.dtype) if on_device else value


class LikeAGPU(TorchDispatchMode):
    """Fails where CUDA would on mixed devices, and lists in `waits` each time it would wait.

    A value that the host reads is made up.
    """

    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.overloadpacket.__name__
        given = tensors(args, kwargs)
        if name == '_to_copy' and kwargs.get('device') is not None:
            assert not kwargs.get('non_blocking'), 'Only CUDA is safe with non_blocking.'
        if not any(one.is_meta for one in given):
            return function(*args, **kwargs)
        indices = tensors(args[1]) if name in INDEXING and args[0].is_meta else []
        on_host = [
            t for t in given if not t.is_meta and t.ndim and not any(t is i for i in indices)
        ]
        assert name == 'copy_' or not on_host, f'{name} mixes devices.'
        leaves = name == '_to_copy' and kwargs.get('device') == torch.device('cpu')
        leaves |= name == 'copy_' and not args[0].is_meta
        masked = any(one.dtype == torch.bool and one.is_meta for one in indices)
        if not (leaves or masked or name in READING):
            return function(*args, **kwargs)
        self.waits.append(name)
        if masked and name != 'index':
            return args[0] if name.endswith('_') else args[0].clone()
        result = function(*tree_map(made_up, args), **tree_map(made_up, kwargs))
        return (
            result
            if leaves
            else tree_map(lambda t: t.to('meta') if torch.is_tensor(t) else t, result)
        )
