_base_ = './whole.py'
model = dict(backbone=dict(norm_eval=False))
optim_wrapper = dict(
    optimizer=dict(lr=1.5e-3), paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=3.2)))
)
