_base_ = '../baselines/erm_long_pacs_small.py'
model = dict(head=dict(type='mad_mm.MADClsHead'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
