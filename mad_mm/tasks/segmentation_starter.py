"""The text of the config that ``init`` writes for segmentation."""

from mad_mm.tasks.base import Request

ABOUT_CLASSES = """\
A mask holds positions in this list, and 255 where it is ignored. For other values, give that
domain a label_map, such as {0: 'road', 255: 'car', 128: None} or {'#ff0000': 'car'}."""
_SHORT_SIDE, _CROP = 360, 256
_VIEWS = 1800  # Of all the source's images together.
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
# Without MAD, the head is 'mad_mm.Fused{kind}Head' and there is no `mad` hook.
head = dict(type='mad_mm.MAD{kind}Head', num_classes=len(classes))"""
_HEAD = "head = dict(type='mad_mm.Fused{kind}Head', num_classes=len(classes))"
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
model = dict(backbone=dict(name={name!r}, tuning='frozen'), decode_head=head)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
"""


_ROBUST_DINOV2 = """\
# The recipe `robust`. Images are scored with their short side at this length. Training sees crops
# of (height, width) at scales around that, most of them on a rare class.
short_side, crop = {short_side}, {crop}
window = dict(crop_size=crop, short_side=short_side, scales=(0.8, 1.6), prob=0.6)
augment = [
    dict(type='mad_mm.RareClassCrop', **window),
    dict(type='RandomFlip', prob=0.5),
    dict(type='mad_mm.RobustAppearance', prob=0.5),
]
# Each image has this many views, whose frozen features are computed once.
views = dict(type='mad_mm.RecurringAugment', transforms=augment, count={views})
resize = dict(type='Resize', scale=({long_side}, short_side), keep_ratio=True)
train_pipeline = [load, label, views, pack]
test_pipeline = [load, resize, label, pack]
model = dict(backbone=dict(name={name!r}, tuning='frozen'), decode_head=head)
rates = {{'decode_head': dict(lr_mult=2), 'backbone.base': dict(lr_mult=0.3)}}
optim_wrapper = dict(optimizer=dict(lr=1e-3), paramwise_cfg=dict(custom_keys=rates))
"""


def has_patch_head(request: Request) -> bool:
    """Tell whether the config is the recipe ``robust`` on a foundation backbone."""
    return request.model == 'dinov2' and request.robust


def body_text(request: Request, height: int, width: int, *, count: int, pretrained: bool) -> str:
    """Return the model, the pipelines and the loaders, for ``count`` source images of this size."""
    patches, side = has_patch_head(request), _CROP
    shrink = min(1, _SHORT_SIDE / min(height, width))
    if patches:  # A small image is enlarged, or it would have few patches.
        shrink, side = 280 / min(height, width), 224
    height, width = round(shrink * height), round(shrink * width)
    hooks = ["mad=dict(type='mad_mm.MADStageHook')"] if request.mad else []
    hooks.append("checkpoint=dict(interval=250, save_best='mIoU')")
    backbone = '' if pretrained else '    backbone=dict(init_cfg=None, frozen_stages=-1),\n'
    recipe, sampler, between = _PLAIN, "dict(type='InfiniteSampler')", ', '
    if request.model != 'small' and not patches:
        recipe = _DINOV2
    elif request.robust:
        recipe, sampler = _ROBUST, "dict(type='mad_mm.RareClassSampler', even_share=0.25)"
        hooks.append("class_weights=dict(type='mad_mm.ClassWeightHook'),")
        between = ',\n    '
        if patches:
            recipe = _ROBUST_DINOV2
        elif pretrained:
            recipe, backbone = recipe + _GENTLE, '    backbone=dict(norm_eval=True),\n'
    long_side, short_side = 4 * max(height, width), min(height, width)
    return _BODY.format(
        head=(_MAD_HEAD if request.mad else _HEAD).format(kind='Patch' if patches else 'Segformer'),
        recipe=recipe.format(
            scale=(long_side, short_side),
            long_side=long_side,
            short_side=short_side,
            whole=(width, height),
            crop=(min(height, side), min(width, side)),
            name=request.backbone or 'facebook/dinov2-small',
            views=max(1, min(20, round(_VIEWS / count))),
            backbone=backbone,
        ),
        hooks=between.join(hooks),
        sampler=sampler,
    )
