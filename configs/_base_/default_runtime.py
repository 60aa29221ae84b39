default_scope = 'mmseg'
env_cfg = dict(
    cudnn_benchmark=True,
    mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0),
    dist_cfg=dict(backend='nccl'),
)
default_hooks = dict(
    logger=dict(type='LoggerHook', interval=10, log_metric_by_epoch=False),
    checkpoint=dict(type='mad_mm.CheckpointHook', by_epoch=False, max_keep_ckpts=2),
    finite=dict(type='mad_mm.FiniteLossHook'),
    fold=dict(type='mad_mm.FoldNormHook'),
    results=dict(type='mad_mm.ResultsHook'),
)
# Add dict(type='TensorboardVisBackend') or dict(type='WandbVisBackend') as usual.
visualizer = dict(
    type='SegLocalVisualizer', name='visualizer', vis_backends=[dict(type='LocalVisBackend')]
)
log_processor = dict(by_epoch=False)
log_level = 'INFO'
load_from = None
resume = False
tta_model = dict(type='SegTTAModel')
