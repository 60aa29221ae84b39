# DINOv2 with LoRA on GTA-5's train split, scored at a height of 512 with RobustNet's mapping.
# That is not the published protocol, which rein_protocol_gta2cbm follows. It has never run in full.
_base_ = [
    '../_base_/models/dinov2_segmentor.py',
    '../_base_/datasets/gta2cbm.py',
    '../_base_/default_runtime.py',
]
model = dict(
    data_preprocessor=dict(size=(512, 512), size_divisor=None),
    backbone=dict(tuning='lora', scales=(4, 2, 1, 0.5)),
    test_cfg=dict(mode='slide', crop_size=(512, 512), stride=(341, 341)),
)
load, label = dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')
train_pipeline = [
    load,
    label,
    dict(type='Resize', scale=(1280, 720)),
    dict(type='RandomCrop', crop_size=(512, 512), cat_max_ratio=0.75),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PhotoMetricDistortion'),
    dict(type='PackSegInputs'),
]
resize = dict(type='Resize', scale=(2048, 512), keep_ratio=True)
test_pipeline = [load, resize, label, dict(type='PackSegInputs')]
train_dataloader = dict(batch_size=4, dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

total_batch_size = 4
train_cfg = dict(type='mad_mm.StepLoop', max_iters=40000)
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='AdamW', lr=1e-4, weight_decay=0.05))
param_scheduler = [dict(type='PolyLR', power=0.9, by_epoch=False)]
default_hooks = dict(checkpoint=dict(interval=1000))
