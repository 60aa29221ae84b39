# The recipe `robust` on frozen DINOv2. Its settings were chosen on Photo → Art.
_base_ = [
    '../_base_/models/dinov2_probe.py',
    '../_base_/datasets/pacs.py',
    '../_base_/schedules/adamw_cosine.py',
]

# With no augmentation, each image's features are computed once. PACS's images are of one size.
model = dict(backbone=dict(size=(168, 168)))
train_pipeline = test_pipeline = [_base_.load, _base_.pack]
train_dataloader = dict(
    num_workers=0,
    sampler=dict(type='mad_mm.ClassBalancedSampler'),
    dataset=dict(pipeline=train_pipeline),
)
val_dataloader = test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))

# Adam's weight decay is an L2 penalty, so the probe has one optimum, and every seed ends near it.
# A source's validation score is too near 100 to choose by, so the last weights are scored.
optim_wrapper = dict(optimizer=dict(type='Adam', lr=0.02, weight_decay=0.01))
default_hooks = dict(checkpoint=dict(save_best=None))
