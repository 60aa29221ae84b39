_base_ = './whole.py'
default_hooks = dict(ema=dict(type='EMAHook', ema_type='MomentumAnnealingEMA', gamma=10))
