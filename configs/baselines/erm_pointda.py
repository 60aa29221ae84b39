_base_ = [
    '../_base_/models/pointnet.py',
    '../_base_/datasets/pointda.py',
    '../_base_/schedules/adamw_cosine.py',
]
train_cfg = dict(max_iters=10000, val_interval=2000)
default_hooks = dict(checkpoint=dict(interval=2000))
