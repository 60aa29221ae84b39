train_cfg = dict(type='mad_mm.StepLoop', max_iters=200, val_interval=200)
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='AdamW', lr=1e-3, weight_decay=0))
param_scheduler = [dict(type='CosineAnnealingLR', by_epoch=False)]
