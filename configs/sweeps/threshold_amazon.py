# Sensitivity to T, the share of training in stage one. The default is 0.06.
configs = [
    'baselines/erm_amazon',
    'mad/erm_amazon',
    *[('mad/erm_amazon', {'default_hooks.mad.threshold': t}) for t in (0, 0.03, 0.12, 0.25)],
]
