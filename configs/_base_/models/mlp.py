model = dict(
    type='mad_mm.Classifier',
    backbone=dict(type='mad_mm.MLP', in_channels=5000, channels=[64]),
    head=dict(type='mad_mm.ClsHead', in_channels=64, num_classes=2),
)
