# Plain PointNet's short run, on clouds that are made to look scanned.
_base_ = './erm_pointda_small.py'
train_pipeline = [_base_.load, dict(type='mad_mm.ScanLikePoints'), *_base_.train_pipeline[1:]]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
