# ModelNet to its simulated scans. Every row has the same network, points and steps.
configs = ['baselines/erm_pointda_small', 'baselines/robust_pointda', 'mad/robust_pointda']
sources, targets = ['modelnet'], ['modelnet_scanned']
seeds = 3
