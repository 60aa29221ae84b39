# The street recipe in a short run, scored on the development target alone. Each other config in
# this folder leaves one part out, or adds one.
_base_ = '../baselines/robust_idda2kitti.py'
train_cfg = dict(max_iters=300)
val_dataloader = val_cfg = val_evaluator = None
test_dataloader = dict(dataset=dict(datasets=[dict(type='mad_mm.KITTIDataset')]))
