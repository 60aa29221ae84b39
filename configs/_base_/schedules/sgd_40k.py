# MMSeg's schedule_40k, for 4 devices × 2. On fewer, our commands accumulate gradients.
total_batch_size = 8
train_cfg = dict(type='mad_mm.StepLoop', max_iters=40000)
optim_wrapper = dict(
    type='OptimWrapper', optimizer=dict(type='SGD', lr=0.01, momentum=0.9, weight_decay=5e-4)
)
param_scheduler = [dict(type='PolyLR', power=0.9, eta_min=1e-4, by_epoch=False)]
