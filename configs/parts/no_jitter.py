_base_ = './whole.py'
_base_.train_dataloader.dataset.pipeline[4].jitter = dict(prob=0)
