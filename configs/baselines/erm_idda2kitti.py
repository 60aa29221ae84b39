_base_ = [
    '../_base_/models/segformer_head_r18.py',
    '../_base_/datasets/idda2kitti.py',
    '../_base_/schedules/adamw_short.py',
    '../_base_/default_runtime.py',
]
train_cfg = dict(val_interval=400)
default_hooks = dict(checkpoint=dict(interval=100))
