_base_ = './erm_marked.py'
model = dict(head=dict(type='mad_mm.MADClsHead'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
