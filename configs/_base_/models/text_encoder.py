# A linear head on frozen features, standardised by the source's statistics.
model = dict(
    type='mad_mm.Classifier',
    data_preprocessor=dict(type='mad_mm.RawText'),
    backbone=dict(
        type='mad_mm.TextEncoder', name='intfloat/e5-small-v2', prefix='query: ', cache=True
    ),
    neck=dict(type='BN1d', num_features=384, affine=False),
    head=dict(type='mad_mm.ClsHead', in_channels=384, num_classes=2),
)
