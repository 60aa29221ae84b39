# GTA-5's official train split, scored on Cityscapes, BDD100K and Mapillary. The augmentation and
# the test size are those of MMSeg's Cityscapes configs.
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomResize', scale=(2048, 1024), ratio_range=(0.5, 2.0), keep_ratio=True),
    dict(type='RandomCrop', crop_size=(768, 768), cat_max_ratio=0.75),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PhotoMetricDistortion'),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(2048, 1024), keep_ratio=True),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]

train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    sampler=dict(type='InfiniteSampler'),
    dataset=dict(type='mad_mm.GTA5Dataset', split='train', pipeline=train_pipeline),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='mad_mm.Domains',
        datasets=[
            dict(type='mad_mm.CityscapesDataset'),
            dict(type='mad_mm.BDD100KDataset'),
            dict(type='mad_mm.MapillaryDataset'),
        ],
        pipeline=test_pipeline,
    ),
)
test_cfg = dict(type='mad_mm.TestLoop')
test_evaluator = dict(type='mad_mm.DomainIoU')
