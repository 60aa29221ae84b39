# mad-mm compare erm_tinted.py
_base_ = [
    __import__('mad_mm').config_path(f'_base_/{name}')
    for name in ('models/resnet18_classifier', 'schedules/adamw_cosine', 'classification')
]
custom_imports = dict(imports=['shortcuts', 'busy_heads'])
model = dict(
    backbone=dict(
        stem_channels=8,
        base_channels=8,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(1,),
        init_cfg=None,
    ),
    head=dict(in_channels=16, num_classes=2),
)
train_cfg = dict(max_iters=150)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
# The last checkpoint is taken, since validation would favour the shortcut.
val_dataloader = val_cfg = val_evaluator = None
default_hooks = dict(checkpoint=dict(save_best=None))

pipeline = [dict(type='mad_mm.PackClsInputs')]
source = dict(type='TintedBarsDataset', domain='tinted')
domains = [dict(source, part='val', role='source'), dict(source, domain='shuffled')]
train_dataloader = dict(batch_size=32, dataset=dict(source, part='train', pipeline=pipeline))
test_dataloader = dict(dataset=dict(datasets=domains, pipeline=pipeline))
