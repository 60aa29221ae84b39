# The recipe `robust` at full size. Its settings come from reduced PACS, and are untuned.
_base_ = [
    '../_base_/models/resnet18_classifier.py',
    '../_base_/datasets/pacs.py',
    '../_base_/schedules/adamw_cosine.py',
]
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='mad_mm.RandomScaleCrop', crop_size=224, short_side=224, scales=(1, 1.4)),
    dict(type='RandomFlip', prob=0.5),
    dict(type='mad_mm.RobustAppearance', preset='objects'),
    dict(type='mad_mm.PackClsInputs'),
]
# Training's crops enlarge what they show, so scoring does too.
test_pipeline = [_base_.load, dict(_base_.resize, scale=(256, 256)), _base_.pack]
train_dataloader = dict(batch_size=32, dataset=dict(pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
model = dict(backbone=dict(frozen_stages=1, norm_eval=True))
train_cfg = dict(max_iters=3000, val_interval=500)
optim_wrapper = dict(
    optimizer=dict(lr=2e-4), paramwise_cfg=dict(custom_keys=dict(head=dict(lr_mult=10)))
)
