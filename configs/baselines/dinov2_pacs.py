_base_ = [
    '../_base_/models/dinov2_classifier.py',
    '../_base_/datasets/pacs.py',
    '../_base_/schedules/adamw_cosine.py',
]
# With no augmentation, each image's features are computed once.
train_dataloader = dict(batch_size=32, num_workers=0, dataset=dict(pipeline=_base_.test_pipeline))
val_dataloader = test_dataloader = dict(num_workers=0)
