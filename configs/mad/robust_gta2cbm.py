_base_ = '../baselines/robust_gta2cbm.py'
model = dict(decode_head=dict(type='mad_mm.MADDepthwiseSeparableASPPHead'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
