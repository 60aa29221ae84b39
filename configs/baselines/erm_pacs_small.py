# A reduced recipe for two CPU cores. Its scores are not comparable with published ones.
_base_ = [
    '../_base_/models/resnet18_classifier.py',
    '../_base_/datasets/pacs_small.py',
    '../_base_/schedules/adamw_cosine.py',
]
model = dict(backbone=dict(frozen_stages=2, norm_eval=True))
train_cfg = dict(max_iters=120)
optim_wrapper = dict(
    optimizer=dict(lr=6e-4), paramwise_cfg=dict(custom_keys=dict(head=dict(lr_mult=10)))
)
