# Two late layers of a frozen backbone, under a head that draws within patches.
_base_ = './dinov2_segmentor.py'

model = dict(
    backbone=dict(out_indices=(-4, -1), dropout=0.3, with_image=True),
    decode_head=dict(
        _delete_=True,
        type='mad_mm.FusedPatchHead',
        in_channels=[256, 256],
        in_index=[1, 2],
        refine=3,
        num_classes=19,
        loss_decode=[
            dict(type='CrossEntropyLoss', avg_non_ignore=True),
            dict(type='mad_mm.ClassDiceLoss'),
        ],
    ),
)
