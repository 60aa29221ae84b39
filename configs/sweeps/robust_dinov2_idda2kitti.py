# The street recipe on frozen DINOv2, without and with MAD.
configs = ['baselines/robust_dinov2_idda2kitti', 'mad/robust_dinov2_idda2kitti']
seeds = 3
