# PACS's pipelines, on VLCS.
_base_ = './pacs.py'
source = dict(type='mad_mm.VLCSDataset', domain='voc')
val = dict(source, part='val')
targets = [
    dict(source, domain='labelme', optional=True),
    dict(source, domain='caltech', optional=True),
    dict(source, domain='sun', optional=True),
]

train_dataloader = dict(dataset=source)
val_dataloader = dict(dataset=val)
test_dataloader = dict(dataset=dict(datasets=[dict(val, role='source'), *targets]))
