_base_ = '../classification.py'
train_pipeline = test_pipeline = [dict(type='mad_mm.PackClsInputs')]

source = dict(type='mad_mm.AmazonTextDataset', domain='books')
val = dict(source, part='val')
targets = [
    dict(source, domain='dvd', optional=True),
    dict(source, domain='electronics', optional=True),
    dict(source, domain='kitchen', optional=True),
]

train_dataloader = dict(dataset=dict(source, part='train', pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(val, pipeline=test_pipeline))
test_dataloader = dict(
    dataset=dict(datasets=[dict(val, role='source'), *targets], pipeline=test_pipeline)
)
