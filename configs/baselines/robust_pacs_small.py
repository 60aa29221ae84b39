# The recipe `robust` on reduced PACS. Its settings were chosen on Photo → Art.
_base_ = './erm_long_pacs_small.py'
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='mad_mm.RandomScaleCrop', crop_size=96, short_side=96, scales=(1, 1.4)),
    dict(type='RandomFlip', prob=0.5),
    dict(type='mad_mm.RobustAppearance', preset='objects'),
    dict(type='mad_mm.PackClsInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
