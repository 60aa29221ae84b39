# The recipe for images, beside plain training of the same length.
configs = ['baselines/erm_long_pacs_small', 'baselines/robust_pacs_small', 'mad/robust_pacs_small']
seeds = 3
