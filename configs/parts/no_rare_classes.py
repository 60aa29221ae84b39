_base_ = './whole.py'
_base_.train_dataloader.dataset.pipeline[2].prob = 0
train_dataloader = dict(sampler=dict(_delete_=True, type='InfiniteSampler'))
