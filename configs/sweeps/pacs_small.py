# PACS, reduced to fit a CPU.
configs = [
    'baselines/erm_pacs_small',
    'mad/erm_pacs_small',
    'baselines/acvc_pacs_small',
    'mad/acvc_pacs_small',
]
seeds = 3
