_base_ = './whole.py'
default_hooks = dict(class_weights=dict(power=0))
