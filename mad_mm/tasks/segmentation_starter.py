"""The text of the config that ``init`` writes for segmentation."""

from mad_mm.tasks.base import Request

ABOUT_CLASSES = """\
A mask holds positions in this list, and 255 where it is ignored. For other values, give that
domain a label_map, such as {0: 'road', 255: 'car', 128: None} or {'#ff0000': 'car'}."""
_SHORT_SIDE, _CROP = 360, 256
_BODY = """\
load, label = dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')
pack = dict(type='PackSegInputs')
{head}
{recipe}
default_hooks = dict(
    {hooks}
)
train_cfg = dict(max_iters=1000, val_interval=250)

train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    sampler={sampler},
    dataset=dict(source, pipeline=train_pipeline),
)
scoring = dict(batch_size=1, num_workers=0, sampler=dict(type='DefaultSampler', shuffle=False))
val_dataloader = dict(scoring, dataset=dict(source_val, pipeline=test_pipeline))
domains = [dict(source_val, role='source'), *targets]
test_dataloader = dict(
    scoring, dataset=dict(type='mad_mm.Domains', datasets=domains, pipeline=test_pipeline)
)
val_cfg, test_cfg = dict(type='mad_mm.ValLoop'), dict(type='mad_mm.TestLoop')
"""
_MAD_HEAD = """\
# Without MAD, the head is 'mad_mm.FusedSegformerHead' and there is no `mad` hook.
head = dict(type='mad_mm.MADSegformerHead', num_classes=len(classes))"""
_HEAD = "head = dict(type='mad_mm.FusedSegformerHead', num_classes=len(classes))"
_PLAIN = """\

# Every image is brought to the source's short side. Training sees crops of (height, width).
resize = dict(type='Resize', scale={scale}, keep_ratio=True)
crop = {crop}
augment = [dict(type='RandomCrop', crop_size=crop), dict(type='RandomFlip', prob=0.5)]
train_pipeline = [load, label, resize, *augment, pack]
test_pipeline = [load, resize, label, pack]
model = dict(
    data_preprocessor=dict(size=crop, size_divisor=None),
{backbone}    decode_head=head,
)
"""
_ROBUST = """\

# The recipe `robust`. Images are scored with their short side at this length. Training sees crops
# of (height, width) at scales around that, most of them on a rare class, in ever new looks.
short_side, crop = {short_side}, {crop}
window = dict(crop_size=crop, short_side=short_side, scales=(0.6, 1.5), prob=0.6)
augment = [
    dict(type='mad_mm.RareClassCrop', **window),
    dict(type='RandomFlip', prob=0.5),
    dict(type='mad_mm.RobustAppearance'),  # Remove this if exact colours are what tell the classes.
]
resize = dict(type='Resize', scale=({long_side}, short_side), keep_ratio=True)
train_pipeline = [load, label, *augment, pack]
test_pipeline = [load, resize, label, pack]
losses = [dict(type='CrossEntropyLoss', avg_non_ignore=True), dict(type='mad_mm.ClassDiceLoss')]
model = dict(
    data_preprocessor=dict(size=crop, size_divisor=None),
{backbone}    decode_head=dict(head, loss_decode=losses),
)
"""
_GENTLE = """\
# A low rate for the backbone, and its frozen batch norms, keep what pretraining knows.
optim_wrapper = dict(
    optimizer=dict(lr=3e-4), paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=16)))
)
"""
_DINOV2 = """\

# With no augmentation, each image's frozen features are computed once. A scale is (width, height).
train_pipeline = [load, label, dict(type='Resize', scale={whole}), pack]
test_pipeline = [load, dict(type='Resize', scale={scale}, keep_ratio=True), label, pack]
model = dict(backbone=dict(name='facebook/dinov2-small', tuning='frozen'), decode_head=head)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
"""


def body_text(request: Request, height: int, width: int, *, pretrained: bool) -> str:
    """Return the model, the pipelines and the loaders, for a source whose images have this size."""
    shrink = min(1, _SHORT_SIDE / min(height, width))
    height, width = round(shrink * height), round(shrink * width)
    hooks = ["mad=dict(type='mad_mm.MADStageHook')"] if request.mad else []
    hooks.append("checkpoint=dict(interval=250, save_best='mIoU')")
    backbone = '' if pretrained else '    backbone=dict(init_cfg=None, frozen_stages=-1),\n'
    recipe, sampler, between = _PLAIN, "dict(type='InfiniteSampler')", ', '
    if request.model != 'small':
        recipe = _DINOV2
    elif request.robust:
        recipe, sampler = _ROBUST, "dict(type='mad_mm.RareClassSampler', even_share=0.25)"
        hooks.append("class_weights=dict(type='mad_mm.ClassWeightHook'),")
        between = ',\n    '
        if pretrained:
            recipe, backbone = recipe + _GENTLE, '    backbone=dict(norm_eval=True),\n'
    long_side, short_side = 4 * max(height, width), min(height, width)
    return _BODY.format(
        head=_MAD_HEAD if request.mad else _HEAD,
        recipe=recipe.format(
            scale=(long_side, short_side),
            long_side=long_side,
            short_side=short_side,
            whole=(width, height),
            crop=(min(height, _CROP), min(width, _CROP)),
            backbone=backbone,
        ),
        hooks=between.join(hooks),
        sampler=sampler,
    )
