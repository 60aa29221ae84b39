_base_ = '../baselines/erm_gta2city.py'
model = dict(decode_head=dict(type='mad_mm.MADDeepLabV2Head'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
