_base_ = '../classification.py'
load, pack = dict(type='mad_mm.LoadPoints'), dict(type='mad_mm.PackClsInputs')
sample = dict(type='mad_mm.SamplePoints', count=1024)
train_pipeline = [load, dict(sample, random=True), dict(type='mad_mm.JitterPoints'), pack]
test_pipeline = [load, sample, pack]

source = dict(type='mad_mm.PointDADataset', domain='modelnet')
val = dict(source, part='val')
targets = [
    dict(source, domain='shapenet', optional=True),
    dict(source, domain='scannet', optional=True),
]

train_dataloader = dict(dataset=dict(source, part='train', pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(val, pipeline=test_pipeline))
test_dataloader = dict(
    dataset=dict(datasets=[dict(val, role='source'), *targets], pipeline=test_pipeline)
)
