_base_ = [
    '../_base_/models/resnet18_classifier.py',
    '../_base_/datasets/vlcs.py',
    '../_base_/schedules/sgd_50e.py',
]
model = dict(head=dict(num_classes=5))
default_hooks = dict(checkpoint=dict(by_epoch=True, interval=1))
