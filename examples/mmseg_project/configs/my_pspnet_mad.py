_base_ = './my_pspnet.py'
model = dict(decode_head=dict(type='mad_mm.MADPSPHead'))
default_hooks = dict(mad=dict(type='mad_mm.MADStageHook'))
