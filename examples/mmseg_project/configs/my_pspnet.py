# The project's own config: a tiny PSPNet, on its own data and with a hook of its own.
default_scope = 'mmseg'
log_processor = dict(by_epoch=False)

head = dict(channels=16, num_classes=2, norm_cfg=dict(type='SyncBN'))
model = dict(
    type='EncoderDecoder',
    data_preprocessor=dict(
        type='SegDataPreProcessor', mean=[128] * 3, std=[64] * 3, bgr_to_rgb=True, size=(64, 96)
    ),
    backbone=dict(
        type='ResNetV1c', depth=18, stem_channels=8, base_channels=8, strides=(1, 2, 1, 1)
    ),
    decode_head=dict(head, type='PSPHead', in_channels=64, in_index=3),
    auxiliary_head=dict(head, type='FCNHead', in_channels=32, in_index=2),
    test_cfg=dict(mode='whole'),
)

test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]
dataset = dict(
    type='BaseSegDataset',
    data_root='data',
    img_suffix='.png',
    metainfo=dict(classes=['ground', 'disc'], palette=[[0, 0, 0], [255, 0, 255]]),
    pipeline=test_pipeline,
)
train_dataloader = dict(
    batch_size=4,
    sampler=dict(type='InfiniteSampler'),
    dataset=dict(dataset, data_prefix=dict(img_path='train/images', seg_map_path='train/labels')),
)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(dataset, data_prefix=dict(img_path='val/images', seg_map_path='val/labels')),
)
val_evaluator = test_evaluator = dict(type='IoUMetric')

train_cfg = dict(type='IterBasedTrainLoop', max_iters=200, val_interval=100)
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='AdamW', lr=0.01))
randomness = dict(seed=0)
default_hooks = dict(checkpoint=dict(type='CheckpointHook', by_epoch=False, interval=100))
custom_hooks = [dict(type='EMAHook', momentum=0.2, update_buffers=True)]
