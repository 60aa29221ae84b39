# A linear head on frozen features.
model = dict(
    type='mad_mm.Classifier',
    data_preprocessor=dict(
        type='mad_mm.ClsPreprocessor', mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]
    ),
    backbone=dict(type='mad_mm.DINOv2', name='facebook/dinov2-small', pooled=True, cache=True),
    head=dict(type='mad_mm.ClsHead', in_channels=768, num_classes=7),
)
