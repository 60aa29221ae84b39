# The paper's VLCS table.
configs = [
    'baselines/erm_vlcs',
    'mad/erm_vlcs',
    'baselines/augmix_vlcs',
    'mad/augmix_vlcs',
    'baselines/padain_vlcs',
    'mad/padain_vlcs',
    'baselines/mixstyle_vlcs',
    'mad/mixstyle_vlcs',
    'baselines/acvc_vlcs',
    'mad/acvc_vlcs',
    'baselines/dsu_vlcs',
    'mad/dsu_vlcs',
]
seeds = 5
