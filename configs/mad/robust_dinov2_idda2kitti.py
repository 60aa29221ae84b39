_base_ = '../baselines/robust_dinov2_idda2kitti.py'

model = dict(decode_head=dict(type='mad_mm.MADPatchHead'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
