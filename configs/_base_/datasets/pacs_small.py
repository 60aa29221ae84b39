# PACS at 96 pixels, for a CPU.
_base_ = './pacs.py'
load, pack = dict(type='LoadImageFromFile'), dict(type='mad_mm.PackClsInputs')
resize = dict(type='Resize', scale=(96, 96), backend='pillow')
translate = [dict(resize, scale=(108, 108)), dict(type='RandomCrop', crop_size=(96, 96))]
train_pipeline = [
    load,
    dict(type='RandomChoice', transforms=[[resize], translate]),
    dict(type='RandomFlip', prob=0.5),
    pack,
]
test_pipeline = [load, resize, pack]

train_dataloader = dict(batch_size=32, num_workers=0, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))
