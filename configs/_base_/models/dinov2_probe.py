# A linear probe on frozen features of length 1. Without a bias, it goes by their direction alone.
model = dict(
    type='mad_mm.Classifier',
    data_preprocessor=dict(
        type='mad_mm.ClsPreprocessor', mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]
    ),
    backbone=dict(type='mad_mm.DINOv2', name='facebook/dinov2-base', pooled=True, cache=True),
    neck=dict(type='mad_mm.UnitLength'),
    head=dict(type='mad_mm.ClsHead', num_classes=7, bias=False, temperature=0.2),
)
