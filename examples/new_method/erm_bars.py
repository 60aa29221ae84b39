# mad-mm compare erm_bars.py cutmix_bars.py --seeds 3
_base_ = [
    __import__('mad_mm').config_path(f'_base_/{name}')
    for name in ('models/resnet18_classifier', 'schedules/adamw_cosine', 'classification')
]
custom_imports = dict(imports=['bars', 'cutmix'])
model = dict(
    backbone=dict(stem_channels=4, base_channels=4, init_cfg=None),
    head=dict(in_channels=32, num_classes=2),
)
train_cfg = dict(max_iters=60)

pipeline = [dict(type='mad_mm.PackClsInputs')]
source = dict(type='BarsDataset', domain='calm')
domains = [
    dict(source, part='val', role='source'),
    dict(source, domain='rough'),
    dict(source, domain='wild'),
]
train_dataloader = dict(batch_size=16, dataset=dict(source, part='train', pipeline=pipeline))
val_dataloader = dict(dataset=dict(source, part='val', pipeline=pipeline))
test_dataloader = dict(dataset=dict(datasets=domains, pipeline=pipeline))
