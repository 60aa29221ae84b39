# DSU with MAD, on a tiny ResNet and the demo's drawn scenes of 128×64.
_base_ = '../mad/dsu_gta2city.py'

model = dict(
    backbone=dict(
        depth=18,
        stem_channels=24,
        base_channels=24,
        num_stages=2,
        strides=(1, 1),
        dilations=(1, 1),
        out_indices=(1,),
        norm_cfg=dict(requires_grad=True),
        norm_eval=False,
        init_cfg=None,
    ),
    decode_head=dict(in_channels=48, dilations=(1, 2)),
)
pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]
train_pipeline = test_pipeline = pipeline
train_dataloader = dict(batch_size=4, num_workers=0, dataset=dict(pipeline=pipeline))
test_dataloader = dict(
    num_workers=0,
    dataset=dict(
        datasets=[
            dict(type='mad_mm.CityscapesDataset', domain='game', role='source'),
            dict(type='mad_mm.CityscapesDataset', domain='dusk'),
            dict(type='mad_mm.CityscapesDataset', domain='fog'),
        ],
        pipeline=pipeline,
    ),
)
total_batch_size = 4
train_cfg = dict(max_iters=300)
optim_wrapper = dict(_delete_=True, type='OptimWrapper', optimizer=dict(type='AdamW', lr=3e-3))
param_scheduler = [dict(type='PolyLR', power=0.9, by_epoch=False)]
