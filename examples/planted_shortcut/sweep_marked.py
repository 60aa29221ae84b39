# MAD, MAD without its penalty, and each remedy for idle heads, on the marked reviews.
# mad-mm sweep sweep_marked.py --out runs && mad-mm report runs
remedies = ['balanced', 'dropout', 'equal_start', 'cluster_start']
configs = [
    'erm_marked.py',
    'mad_marked.py',
    ('mad_marked.py', {'model.head.reg_weight': 0}),
    *[('busy_marked.py', {'model.head.remedy': remedy}) for remedy in remedies],
]
sources, targets = ['books'], ['dvd']
