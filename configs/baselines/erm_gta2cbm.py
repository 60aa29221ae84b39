_base_ = [
    '../_base_/models/deeplabv3plus_r50.py',
    '../_base_/datasets/gta2cbm.py',
    '../_base_/schedules/sgd_40k.py',
    '../_base_/default_runtime.py',
]
default_hooks = dict(checkpoint=dict(interval=1000))
