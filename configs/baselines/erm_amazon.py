_base_ = [
    '../_base_/models/mlp.py',
    '../_base_/datasets/amazon.py',
    '../_base_/schedules/adamw_cosine.py',
]
# The run is short, so its last checkpoint is taken.
val_dataloader = val_cfg = val_evaluator = None
default_hooks = dict(checkpoint=dict(save_best=None))
