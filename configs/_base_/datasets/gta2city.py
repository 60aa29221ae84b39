# All of GTA-5, scored on Cityscapes val. No frame is held out, so there is no validation.
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='mad_mm.SmoothResize', scale=(1280, 720), interpolation='bicubic'),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(1024, 512), interpolation='bicubic', backend='pillow'),
    dict(type='LoadAnnotations'),  # After the resize, so that labels keep their full size.
    dict(type='PackSegInputs'),
]
tta_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(
        type='TestTimeAug',
        transforms=[
            [dict(test_pipeline[1], scale=(int(1024 * r), int(512 * r))) for r in (0.75, 1, 1.25)],
            [dict(type='RandomFlip', prob=p) for p in (0.0, 1.0)],
            [dict(type='LoadAnnotations')],
            [dict(type='PackSegInputs')],
        ],
    ),
]

train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    sampler=dict(type='mad_mm.ClassBalancedSampler'),
    dataset=dict(type='mad_mm.GTA5Dataset', pipeline=train_pipeline),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='mad_mm.Domains',
        datasets=[dict(type='mad_mm.CityscapesDataset', split='val')],
        pipeline=test_pipeline,
    ),
)
test_cfg = dict(type='mad_mm.TestLoop')
test_evaluator = dict(type='mad_mm.DomainIoU')
