# The paper's GTA-5 → Cityscapes table, with MAD on all four methods.
configs = [
    'baselines/erm_gta2city',
    'mad/erm_gta2city',
    'baselines/padain_gta2city',
    'mad/padain_gta2city',
    'baselines/mixstyle_gta2city',
    'mad/mixstyle_gta2city',
    'baselines/dsu_gta2city',
    'mad/dsu_gta2city',
]
seeds = 3
