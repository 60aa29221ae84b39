# The recipe `robust` on a frozen text encoder. Its settings were chosen on Books → DVD.
_base_ = [
    '../_base_/models/text_probe.py',
    '../_base_/datasets/amazon_text.py',
    '../_base_/schedules/adamw_cosine.py',
]

train_dataloader = dict(sampler=dict(type='mad_mm.ClassBalancedSampler'))

# Adam's weight decay is an L2 penalty, so the probe has one optimum, and every seed ends near it.
# A source's validation score is too near 100 to choose by, so the last weights are scored.
optim_wrapper = dict(optimizer=dict(type='Adam', lr=0.03, weight_decay=5e-4))
default_hooks = dict(checkpoint=dict(save_best=None))
