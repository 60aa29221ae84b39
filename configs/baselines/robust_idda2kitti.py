# The recipe `robust` on the small sim-to-real benchmark. Its settings were chosen on KITTI.
_base_ = './erm_long_idda2kitti.py'
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='mad_mm.RareClassCrop', crop_size=(160, 192), scales=(0.6, 1.5), prob=0.6),
    dict(type='RandomFlip', prob=0.5),
    dict(type='mad_mm.RobustAppearance'),
    dict(type='PackSegInputs'),
]
train_dataloader = dict(
    sampler=dict(type='mad_mm.RareClassSampler', even_share=0.25),
    dataset=dict(pipeline=train_pipeline),
)
losses = [dict(type='CrossEntropyLoss', avg_non_ignore=True), dict(type='mad_mm.ClassDiceLoss')]
model = dict(backbone=dict(norm_eval=True), decode_head=dict(loss_decode=losses))
default_hooks = dict(class_weights=dict(type='mad_mm.ClassWeightHook'))
optim_wrapper = dict(
    optimizer=dict(lr=3e-4), paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=16)))
)
