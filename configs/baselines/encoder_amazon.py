_base_ = [
    '../_base_/models/text_encoder.py',
    '../_base_/datasets/amazon_text.py',
    '../_base_/schedules/adamw_cosine.py',
]
