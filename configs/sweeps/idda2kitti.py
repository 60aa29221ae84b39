# The small sim-to-real benchmark.
configs = [
    'baselines/erm_idda2kitti',
    'mad/erm_idda2kitti',
    'baselines/dsu_idda2kitti',
    'mad/dsu_idda2kitti',
]
seeds = 3
