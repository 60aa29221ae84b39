# For another size, change the backbone's name alone, as in facebook/dinov2-large.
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
        type='mad_mm.DINOv2', name='facebook/dinov2-small', out_indices=4, channels=256, cache=True
    ),
    decode_head=dict(
        type='mad_mm.FusedSegformerHead',
        in_channels=[256] * 4,
        in_index=[0, 1, 2, 3],
        channels=256,
        num_classes=19,
        norm_cfg=dict(type='SyncBN'),
        loss_decode=dict(type='CrossEntropyLoss', avg_non_ignore=True),
    ),
    test_cfg=dict(mode='whole'),
)
