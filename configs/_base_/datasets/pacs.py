_base_ = '../classification.py'
load, pack = dict(type='LoadImageFromFile'), dict(type='mad_mm.PackClsInputs')
resize = dict(type='Resize', scale=(224, 224), backend='pillow')
translate = [dict(resize, scale=(252, 252)), dict(type='RandomCrop', crop_size=(224, 224))]
train_pipeline = [
    load,
    dict(type='RandomChoice', transforms=[[resize], translate]),
    dict(type='RandomFlip', prob=0.5),
    pack,
]
test_pipeline = [load, resize, pack]

source = dict(type='mad_mm.PACSDataset', domain='photo')
val = dict(source, part='val')
targets = [
    dict(source, domain='art_painting', optional=True),
    dict(source, domain='cartoon', optional=True),
    dict(source, domain='sketch', optional=True),
]

train_dataloader = dict(num_workers=2, dataset=dict(source, part='train', pipeline=train_pipeline))
val_dataloader = dict(num_workers=2, dataset=dict(val, pipeline=test_pipeline))
test_dataloader = dict(
    num_workers=2,
    dataset=dict(datasets=[dict(val, role='source'), *targets], pipeline=test_pipeline),
)
