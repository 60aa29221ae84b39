"""Prediction in windows, against full-size logits."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmengine import ConfigDict
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

from mad_mm.models.fused_prediction import fused_step
from mad_mm.nn import windows
from mad_mm.nn.windows import Axis, class_maps


@pytest.mark.parametrize('seed', range(8))
def test_windows_give_stocks_sliding_prediction(seed, monkeypatch):
    monkeypatch.setattr(windows, '_PANEL_POSITIONS', 1 + 6 * seed)
    torch.manual_seed(seed)
    model = MODELS.build(
        dict(
            type='EncoderDecoder',
            data_preprocessor=dict(
                type='SegDataPreProcessor',
                mean=[99] * 3,
                std=[50] * 3,
                bgr_to_rgb=True,
                test_cfg=dict(size_divisor=16) if seed > 5 else None,
            ),
            backbone=dict(
                type='ResNet',
                depth=18,
                stem_channels=3,
                base_channels=3,
                out_indices=[0],
                num_stages=1,
                strides=[1],
                dilations=[1],
            ),
            decode_head=dict(
                type='FCNHead',
                in_channels=3,
                channels=16,
                num_classes=5,
                align_corners=bool(seed % 2),
            ),
            test_cfg=ConfigDict(mode='slide', crop_size=(32, 24), stride=(9 + 3 * seed, 17)),
        )
    ).eval()
    size, original = (tuple(torch.randint(20, top, (2,)).tolist()) for top in (110, 200))
    image = torch.randint(256, (3, *size), dtype=torch.uint8)

    def batch():
        return dict(
            inputs=[image],
            data_samples=[SegDataSample(metainfo=dict(img_shape=size, ori_shape=original))],
        )

    with torch.no_grad():
        model.decode_head.conv_seg.weight.normal_()
        [stock], [ours] = model.test_step(batch()), fused_step(model, batch(), confidence=True)
    assert (
        (stock.pred_sem_seg.data != ours.pred_sem_seg.data).sum()
        <= 1
        < len(ours.pred_sem_seg.data.unique())
    )
    torch.testing.assert_close(
        ours.confidence, stock.seg_logits.data.softmax(0).amax(0), atol=1e-4, rtol=0
    )


def test_blending_fades_one_window_into_the_next():
    def network(spans):  # The first window is sure of class 0, and the second of class 1.
        return torch.stack(
            [
                F.one_hot(torch.tensor(int(x.start > 0)), 2)[:, None, None].expand(2, 1, 5) * 4.0
                for _, x in spans
            ]
        )

    labels, chances = class_maps(
        network, Axis(2, 2, 2, 2), Axis(32, 32, 20, 12, blend=True), confidence=True
    )
    share = ((np.arange(32) + 0.5 - 12) / 8).clip(0, 1)
    assert labels[0].tolist() == [0] * 16 + [1] * 16
    assert np.allclose(chances[0], 1 / (1 + np.exp(-4 * abs(2 * share - 1))))


def test_few_windows_are_computed_twice():
    calls = []

    def network(spans):
        calls.extend(spans)
        return torch.zeros(len(spans), 2, 64, 64)

    axes = Axis(300, 300, 64, 48), Axis(4000, 4000, 64, 48)
    class_maps(network, *axes)
    assert 1 <= len(calls) / (len(axes[0].spans) * len(axes[1].spans)) < 1.05
