# Plain training with the steps and the optimizer of robust_pacs_small.
_base_ = './erm_pacs_small.py'
model = dict(backbone=dict(frozen_stages=1))
train_dataloader = dict(batch_size=16)
train_cfg = dict(max_iters=600, val_interval=600)
optim_wrapper = dict(optimizer=dict(lr=3e-4))
