# Plain training with the steps, the optimizer and the test size of robust_pacs_small.
_base_ = './erm_pacs_small.py'
model = dict(backbone=dict(frozen_stages=1))
test_pipeline = [_base_.load, dict(_base_.resize, scale=(128, 128)), _base_.pack]
train_dataloader = dict(batch_size=16)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
train_cfg = dict(max_iters=600, val_interval=600)
optim_wrapper = dict(optimizer=dict(lr=3e-4))
