_base_ = '../baselines/robust_encoder_amazon.py'
model = dict(head=dict(type='mad_mm.MADClsHead'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
