_base_ = './whole.py'
_base_.train_dataloader.dataset.pipeline[2].scales = (
    0.95,
    0.95,
)  # The size at which images are scored.
