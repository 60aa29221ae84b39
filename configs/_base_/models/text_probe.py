# A linear probe on frozen features of length 1. Without a bias, it goes by their direction alone.
model = dict(
    type='mad_mm.Classifier',
    data_preprocessor=dict(type='mad_mm.RawText'),
    backbone=dict(type='mad_mm.TextEncoder', name='intfloat/e5-base-v2', cache=True),
    neck=dict(type='mad_mm.UnitLength'),
    head=dict(type='mad_mm.ClsHead', num_classes=2, bias=False),
)
