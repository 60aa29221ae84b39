_base_ = [
    '../_base_/models/deeplabv2_r101.py',
    '../_base_/datasets/gta2city.py',
    '../_base_/schedules/sgd_20k.py',
    '../_base_/default_runtime.py',
]
default_hooks = dict(checkpoint=dict(interval=500))
