# The paper's ablation: ERM, one-stage, single-head and MAD.
configs = [
    'baselines/erm_amazon',
    ('mad/erm_amazon', {'default_hooks.mad.threshold': 0}),
    ('mad/erm_amazon', {'model.head.num_biased_heads': 1}),
    'mad/erm_amazon',
]
