# The recipe `robust` at full size. Its settings come from the small benchmark, and are untuned.
_base_ = './erm_gta2cbm.py'
crop = dict(crop_size=(768, 768), short_side=1024, scales=(0.75, 1.5), prob=0.6)
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='mad_mm.RareClassCrop', **crop),
    dict(type='RandomFlip', prob=0.5),
    dict(type='mad_mm.RobustAppearance'),
    dict(type='PackSegInputs'),
]
train_dataloader = dict(
    num_workers=4,
    sampler=dict(type='mad_mm.RareClassSampler', even_share=0.25),
    dataset=dict(pipeline=train_pipeline),
)
losses = [dict(type='CrossEntropyLoss', avg_non_ignore=True), dict(type='mad_mm.ClassDiceLoss')]
model = dict(backbone=dict(norm_eval=True), decode_head=dict(loss_decode=losses))
default_hooks = dict(class_weights=dict(type='mad_mm.ClassWeightHook'))
optim_wrapper = dict(
    _delete_=True,
    type='OptimWrapper',
    optimizer=dict(type='AdamW', lr=6e-4, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
)
param_scheduler = [dict(type='PolyLR', power=0.9, by_epoch=False)]
