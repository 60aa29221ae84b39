# The paper's PACS table.
configs = [
    'baselines/erm_pacs',
    'mad/erm_pacs',
    'baselines/augmix_pacs',
    'mad/augmix_pacs',
    'baselines/padain_pacs',
    'mad/padain_pacs',
    'baselines/mixstyle_pacs',
    'mad/mixstyle_pacs',
    'baselines/acvc_pacs',
    'mad/acvc_pacs',
]
seeds = 5
