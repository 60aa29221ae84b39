# The paper's ablation: ERM, one-stage, single-head and MAD.
configs = [
    'baselines/erm_vlcs',
    ('mad/erm_vlcs', {'default_hooks.mad.threshold': 0}),
    ('mad/erm_vlcs', {'model.head.num_biased_heads': 1}),
    'mad/erm_vlcs',
]
