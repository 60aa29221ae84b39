_base_ = [
    '../_base_/models/resnet18_classifier.py',
    '../_base_/datasets/pacs.py',
    '../_base_/schedules/sgd_50e.py',
]
default_hooks = dict(checkpoint=dict(by_epoch=True, interval=1))
