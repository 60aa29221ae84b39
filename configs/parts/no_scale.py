_base_ = './whole.py'
# Every crop has the scale at which images are scored.
_base_.train_dataloader.dataset.pipeline[2].scales = (0.95, 0.95)
