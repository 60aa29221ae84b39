_base_ = [
    '../_base_/models/dinov2_segmentor.py',
    '../_base_/datasets/idda2kitti.py',
    '../_base_/schedules/adamw_short.py',
    '../_base_/default_runtime.py',
]
# With no augmentation, each frame's features are computed once.
resize = dict(type='Resize', scale=(2048, 280), keep_ratio=True)
load, label = dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')
train_pipeline = [load, label, resize, dict(type='PackSegInputs')]
test_pipeline = [load, resize, label, dict(type='PackSegInputs')]
tta_pipeline = tta_model = None
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

train_cfg = dict(val_interval=400)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
default_hooks = dict(checkpoint=dict(interval=100))
