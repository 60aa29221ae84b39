# Counted in optimizer steps, for 4 devices × 2. On fewer devices, our commands accumulate
# gradients up to total_batch_size, and scale these counts to match.
total_batch_size = 8
train_cfg = dict(type='mad_mm.StepLoop', max_iters=20000)
optim_wrapper = dict(
    type='OptimWrapper',
    optimizer=dict(type='SGD', lr=5e-4, momentum=0.9, weight_decay=5e-4),
    paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=10))),
)
param_scheduler = [dict(type='PolyLR', power=0.9, begin=0, end=31250, by_epoch=False)]
