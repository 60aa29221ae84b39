import copy

import pytest
import torch
import torch.nn.functional as F

from mad_mm import UserError
from mad_mm.models.classification.dgcnn import DGCNN, EdgeConv
from mad_mm.registry import MODELS

SMALL = dict(edge_channels=(8, 8), pooled_channels=16, channels=(12,), neighbours=4)


def edge_by_edge(layer, x):
    """The paper's formula, with every edge held in memory."""
    x = x.mT
    nearest = torch.cdist(x, x).argsort(2)[..., : layer.neighbours]
    theirs = torch.stack([cloud[rows] for cloud, rows in zip(x, nearest, strict=True)])
    own = x[:, :, None].expand_as(theirs)
    edges = layer.linear(torch.cat([theirs - own, own], 3))
    return F.leaky_relu(layer.norm(edges.flatten(0, 2)), 0.2).view_as(edges).amax(2).mT


@pytest.mark.parametrize('training', [True, False])
def test_the_edge_convolution_is_the_papers(training):
    torch.manual_seed(0)
    fast = EdgeConv(5, 7, neighbours=4).double().train(training)
    for tensor in (fast.norm.weight, fast.norm.bias, fast.norm.running_mean):
        torch.nn.init.normal_(tensor)  # A negative scale turns the maximum into a minimum.
    plain = copy.deepcopy(fast)
    x = (torch.randn(3, 5, 20).double() + 2).requires_grad_()
    weights = torch.randn(3, 7, 20).double()
    found, expected = (
        [out, *torch.autograd.grad((out * weights).sum(), [x, *one.parameters()]), *one.buffers()]
        for one, out in ((fast, fast(x)), (plain, edge_by_edge(plain, x)))
    )
    torch.testing.assert_close(found, expected)


def test_the_default_network_has_the_papers_size():
    network = MODELS.build(dict(type='mad_mm.DGCNN'))
    edges = 2 * (3 * 64 + 64 * 64 + 64 * 128 + 128 * 256)
    matrices = [p for p in network.parameters() if p.ndim > 1]
    assert sum(map(torch.numel, matrices)) == edges + 512 * 1024 + 2048 * 512 + 512 * 256


def test_features_depend_on_neither_the_order_of_points_nor_the_batch():
    torch.manual_seed(0)
    network, points = DGCNN(**SMALL).eval(), torch.randn(3, 30, 3)
    features = network(points)
    assert features.shape == (3, 12)
    torch.testing.assert_close(network(points[1:, torch.randperm(30)]), features[1:])


def test_it_trains_in_bf16_on_repeated_points():
    torch.manual_seed(0)
    network = DGCNN(**SMALL)
    with torch.autocast('cpu', torch.bfloat16):
        network(torch.randn(4, 3, 3).repeat(1, 8, 1)).float().square().sum().backward()
    assert all(p.grad.isfinite().all() for p in network.parameters())


def test_too_few_points_are_refused():
    with pytest.raises(UserError, match='4 neighbours, but a cloud has 3 points'):
        DGCNN(**SMALL)(torch.zeros(2, 3, 3))


@pytest.mark.slow
@pytest.mark.skipif(torch.__version__ < '2.6', reason='needs the dynamo exporter')
def test_onnx_takes_any_batch_and_any_number_of_points():
    onnxruntime = pytest.importorskip('onnxruntime')
    pytest.importorskip('onnxscript')
    torch.manual_seed(0)
    network, free = DGCNN(**SMALL).eval(), torch.export.Dim.AUTO
    program = torch.onnx.export(
        network, (torch.rand(2, 64, 3),), dynamic_shapes=[{0: free, 1: free}], dynamo=True
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    points = torch.rand(1, 40, 3)
    [found] = session.run(None, {'points': points.numpy()})
    torch.testing.assert_close(torch.from_numpy(found), network(points))
