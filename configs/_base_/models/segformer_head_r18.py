# A small model for CPUs: ResNet-18's four stages under a narrow SegFormer head.
model = dict(
    type='EncoderDecoder',
    data_preprocessor=dict(
        type='SegDataPreProcessor',
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        size_divisor=1,
    ),
    backbone=dict(
        type='ResNet',
        depth=18,
        frozen_stages=1,
        init_cfg=dict(type='mad_mm.Pretrained', checkpoint='timm/resnet18.a1_in1k'),
    ),
    decode_head=dict(
        type='mad_mm.FusedSegformerHead',
        in_channels=[64, 128, 256, 512],
        in_index=[0, 1, 2, 3],
        channels=64,
        num_classes=19,
        dropout_ratio=0,
        norm_cfg=dict(type='BN'),
        loss_decode=dict(type='CrossEntropyLoss', avg_non_ignore=True),
    ),
    test_cfg=dict(mode='whole'),
)
