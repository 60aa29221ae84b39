_base_ = './erm_vlcs.py'
model = dict(objective=dict(type='mad_mm.AugMix'))
train_pipeline = [*_base_.train_pipeline[:-1], dict(type='mad_mm.AugMixViews'), _base_.pack]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
