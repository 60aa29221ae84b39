_base_ = './whole.py'
model = dict(backbone=dict(type='mad_mm.IBNResNet', frozen_stages=-1, norm_eval=False))
