# What every classification config shares. Each fills in the datasets.
_base_ = './default_runtime.py'
visualizer = dict(type='Visualizer')
tta_model = None
default_hooks = dict(checkpoint=dict(save_best='accuracy', rule='greater'))

train_dataloader = dict(
    batch_size=64, num_workers=0, drop_last=True, sampler=dict(type='DefaultSampler')
)
val_dataloader = dict(
    batch_size=64, num_workers=0, sampler=dict(type='DefaultSampler', shuffle=False)
)
test_dataloader = dict(val_dataloader, dataset=dict(type='mad_mm.Domains'))
val_cfg = dict(type='mad_mm.ValLoop')
test_cfg = dict(type='mad_mm.TestLoop')
val_evaluator = test_evaluator = dict(type='mad_mm.DomainAccuracy')
