_base_ = './whole.py'
_base_.train_dataloader.dataset.pipeline[4].randconv = dict(prob=0.3, mix=True)
