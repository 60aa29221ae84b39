# The probe on frozen DINOv2, without and with MAD.
configs = ['baselines/robust_dinov2_pacs', 'mad/robust_dinov2_pacs']
seeds = 3
