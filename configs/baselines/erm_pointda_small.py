# Plain PointNet in three minutes on one core: few points, and a short run.
_base_ = './erm_pointda.py'
load, pack = dict(type='mad_mm.LoadPoints'), dict(type='mad_mm.PackClsInputs')
train_pipeline = [
    load,
    dict(type='mad_mm.SamplePoints', count=128, random=True),
    dict(type='mad_mm.JitterPoints'),
    pack,
]
test_pipeline = [load, dict(type='mad_mm.SamplePoints', count=256), pack]
domains = [
    dict(_base_.val, role='source'),
    *_base_.targets,
    dict(_base_.source, domain='modelnet_scanned', optional=True),
]
train_dataloader = dict(batch_size=32, dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(datasets=domains, pipeline=test_pipeline))
train_cfg = dict(max_iters=1000)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
# The last checkpoint is taken, because modelnet_scanned shows the objects of ModelNet's validation.
val_dataloader = val_cfg = val_evaluator = None
default_hooks = dict(checkpoint=dict(interval=250, save_best=None))
