# ACVC with the steps, the optimizer and the test size of robust_pacs_small.
_base_ = './erm_long_pacs_small.py'
model = dict(objective=dict(type='mad_mm.ACVC'))
train_pipeline = [*_base_.train_pipeline[:-1], dict(type='mad_mm.ACVCViews'), _base_.pack]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
