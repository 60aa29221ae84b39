model = dict(
    type='mad_mm.Classifier',
    backbone=dict(type='mad_mm.PointNet'),
    head=dict(type='mad_mm.ClsHead', in_channels=256, num_classes=10),
)
