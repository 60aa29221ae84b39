# Each remedy for idle heads, on the reviews as they are.
# mad-mm sweep sweep_amazon.py --out runs && mad-mm report runs --baseline baselines/erm_amazon
remedies = ['balanced', 'dropout', 'equal_start', 'cluster_start']
configs = [
    'baselines/erm_amazon',
    'mad/erm_amazon',
    *[('busy_amazon.py', {'model.head.remedy': remedy}) for remedy in remedies],
]
sources, targets = ['books'], ['dvd']
