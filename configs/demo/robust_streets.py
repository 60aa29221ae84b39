# What `mad-mm demo` trains second: the same network and steps, with the recipe `robust`.
_base_ = './plain_streets.py'
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='mad_mm.RareClassCrop', crop_size=(64, 128), scales=(0.6, 1.5), prob=0.6),
    dict(type='RandomFlip', prob=0.5),
    dict(type='mad_mm.RobustAppearance'),
    dict(type='PackSegInputs'),
]
train_dataloader = dict(
    sampler=dict(_delete_=True, type='mad_mm.RareClassSampler', even_share=0.25),
    dataset=dict(pipeline=train_pipeline),
)
losses = [dict(type='CrossEntropyLoss', avg_non_ignore=True), dict(type='mad_mm.ClassDiceLoss')]
model = dict(decode_head=dict(loss_decode=losses))
default_hooks = dict(class_weights=dict(type='mad_mm.ClassWeightHook'))
