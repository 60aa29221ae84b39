# Plain training with the steps and the test size of robust_idda2kitti.
_base_ = './erm_idda2kitti.py'
load, label = dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')
resize = dict(type='Resize', scale=(1024, 256), keep_ratio=True, backend='pillow')
train_pipeline = [load, label, resize, *_base_.train_pipeline[3:]]
test_pipeline = [load, resize, label, dict(type='PackSegInputs')]
tta_pipeline = [
    load,
    dict(
        type='TestTimeAug',
        transforms=[
            [dict(resize, scale=(2048, int(256 * r))) for r in (0.75, 1, 1.25)],
            *_base_.tta_pipeline[1].transforms[1:],
        ],
    ),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
train_cfg = dict(max_iters=1000, val_interval=1000)
default_hooks = dict(checkpoint=dict(interval=250))
