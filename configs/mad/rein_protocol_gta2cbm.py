_base_ = '../baselines/rein_protocol_gta2cbm.py'
model = dict(decode_head=dict(type='mad_mm.MADSegformerHead'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
