_base_ = './whole.py'
_base_.train_dataloader.dataset.pipeline[4].pasta = dict(prob=0)
