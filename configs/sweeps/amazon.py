# The paper's Amazon Reviews table.
configs = [
    'baselines/erm_amazon',
    'mad/erm_amazon',
    'baselines/mixup_amazon',
    'mad/mixup_amazon',
    'baselines/mixstyle_amazon',
    'mad/mixstyle_amazon',
    'baselines/dsu_amazon',
    'mad/dsu_amazon',
]
seeds = 5
