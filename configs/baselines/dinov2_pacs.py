_base_ = [
    '../_base_/models/dinov2_classifier.py',
    '../_base_/datasets/pacs.py',
    '../_base_/schedules/adamw_cosine.py',
]
# With no augmentation, each image's features are computed once. PACS's images are of one size.
model = dict(backbone=dict(size=(224, 224)))
train_pipeline = test_pipeline = [_base_.load, _base_.pack]
train_dataloader = dict(batch_size=32, num_workers=0, dataset=dict(pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))
optim_wrapper = dict(optimizer=dict(lr=1e-2))
