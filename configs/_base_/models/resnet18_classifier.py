model = dict(
    type='mad_mm.Classifier',
    data_preprocessor=dict(
        type='mad_mm.ClsPreprocessor', mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]
    ),
    backbone=dict(
        type='ResNet',
        depth=18,
        out_indices=(3,),
        init_cfg=dict(type='mad_mm.Pretrained', checkpoint='timm/resnet18.a1_in1k'),
    ),
    head=dict(type='mad_mm.ClsHead', in_channels=512, num_classes=7),
)
