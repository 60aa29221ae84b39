# SoMA's published recipe (Yun et al., CVPR 2025), under a lighter head.
# docs/foundation.md lists what differs. It has run for a few steps, but never in full.
_base_ = './rein_protocol_gta2cbm.py'
model = dict(backbone=dict(tuning='soma'))
resize = dict(type='Resize', scale=(2048, 1024), keep_ratio=True)
mapillary = dict(_base_.targets[2], own_pipeline=[_base_.load, resize, _base_.label, _base_.pack])
targets = [*_base_.targets[:2], mapillary]
test_dataloader = dict(dataset=dict(datasets=targets))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={'backbone.base': dict(lr_mult=0.5)}))
param_scheduler = [
    dict(type='PolyLR', power=0.9, by_epoch=False),
    dict(
        type='CosineAnnealingParamScheduler',
        param_name='weight_decay',
        eta_min=1e-5,
        by_epoch=False,
    ),
]
default_hooks = dict(ema=dict(type='EMAHook', begin_iter=12000))
