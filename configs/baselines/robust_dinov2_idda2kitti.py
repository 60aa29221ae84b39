# The recipe `robust` on frozen DINOv2. Its settings were chosen on KITTI.
_base_ = [
    '../_base_/models/dinov2_patch_head.py',
    '../_base_/datasets/idda2kitti.py',
    '../_base_/schedules/adamw_short.py',
    '../_base_/default_runtime.py',
]

crop = dict(crop_size=(224, 224), short_side=280, scales=(0.8, 1.6), prob=0.6)
augment = [
    dict(type='mad_mm.RareClassCrop', **crop),
    dict(type='RandomFlip', prob=0.5),
    dict(type='mad_mm.RobustAppearance', prob=0.5),
]
# Each frame has three views, whose features are computed once.
views = dict(type='mad_mm.RecurringAugment', transforms=augment, count=3)
resize = dict(type='Resize', scale=(2048, 280), keep_ratio=True)
load, label = dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')
train_pipeline = [load, label, views, dict(type='PackSegInputs')]
test_pipeline = [load, resize, label, dict(type='PackSegInputs')]
tta_pipeline = tta_model = None

train_dataloader = dict(
    sampler=dict(type='mad_mm.RareClassSampler', even_share=0.25),
    dataset=dict(pipeline=train_pipeline),
)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
train_cfg = dict(max_iters=1000, val_interval=1000)
# The base's own rate matters only once `tuning` is not 'frozen'.
rates = {'decode_head': dict(lr_mult=2), 'backbone.base': dict(lr_mult=0.3)}
optim_wrapper = dict(optimizer=dict(lr=1e-3), paramwise_cfg=dict(custom_keys=rates))
default_hooks = dict(
    checkpoint=dict(interval=250), class_weights=dict(type='mad_mm.ClassWeightHook')
)
