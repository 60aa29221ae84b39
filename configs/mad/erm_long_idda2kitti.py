_base_ = '../baselines/erm_long_idda2kitti.py'
model = dict(decode_head=dict(type='mad_mm.MADSegformerHead'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
