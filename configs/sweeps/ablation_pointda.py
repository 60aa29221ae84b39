# The paper's ablation: ERM, one-stage, single-head and MAD.
configs = [
    'baselines/erm_pointda',
    ('mad/erm_pointda', {'default_hooks.mad.threshold': 0}),
    ('mad/erm_pointda', {'model.head.num_biased_heads': 1}),
    'mad/erm_pointda',
]
