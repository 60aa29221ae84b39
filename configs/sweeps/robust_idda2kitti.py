# The street recipe, beside plain training of the same length.
configs = ['baselines/erm_long_idda2kitti', 'baselines/robust_idda2kitti', 'mad/robust_idda2kitti']
seeds = 3
