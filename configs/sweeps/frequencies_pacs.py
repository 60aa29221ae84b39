# The paper's frequency analysis, from Photo.
configs = ['baselines/erm_pacs', 'mad/erm_pacs']
sources = ['photo']
frequencies = True
seeds = 3
