# The small sim-to-real benchmark. Every image is scored at the training images' height.
resize = dict(type='Resize', scale=(1024, 180), keep_ratio=True, backend='pillow')
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    resize,
    dict(type='RandomCrop', crop_size=(160, 192)),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    resize,
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]
tta_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(
        type='TestTimeAug',
        transforms=[
            [dict(resize, scale=(2048, int(180 * r))) for r in (0.75, 1, 1.25)],
            [dict(type='RandomFlip', prob=p) for p in (0.0, 1.0)],
            [dict(type='LoadAnnotations')],
            [dict(type='PackSegInputs')],
        ],
    ),
]

train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    sampler=dict(type='mad_mm.ClassBalancedSampler'),
    dataset=dict(type='mad_mm.IDDADataset', split='train', pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=4,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='mad_mm.IDDADataset', split='val', pipeline=test_pipeline),
)
test_dataloader = dict(
    val_dataloader,
    dataset=dict(
        type='mad_mm.Domains',
        datasets=[
            dict(type='mad_mm.IDDADataset', split='val', role='source'),
            dict(type='mad_mm.KITTIDataset'),
            dict(type='mad_mm.CamVidDataset'),
        ],
        pipeline=test_pipeline,
    ),
)
val_cfg = dict(type='mad_mm.ValLoop')
test_cfg = dict(type='mad_mm.TestLoop')
val_evaluator = test_evaluator = dict(type='mad_mm.DomainIoU')
