# Sensitivity to M, the number of biased heads. The default is 3.
configs = [
    'baselines/erm_amazon',
    'mad/erm_amazon',
    *[('mad/erm_amazon', {'model.head.num_biased_heads': m}) for m in (1, 2, 5, 8)],
]
