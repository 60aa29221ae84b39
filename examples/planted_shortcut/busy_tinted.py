_base_ = './erm_tinted.py'
model = dict(head=dict(type='BusyMADClsHead', remedy='balanced'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
