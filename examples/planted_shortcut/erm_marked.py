# mad-mm compare erm_marked.py --source books --target dvd
_base_ = [__import__('mad_mm').config_path('baselines/erm_amazon')]
custom_imports = dict(imports=['shortcuts', 'busy_heads'])

source = dict(type='MarkedAmazonDataset', domain='books')
domains = [
    dict(source, part='val', role='source'),
    dict(source, domain='dvd'),
    dict(source, domain='electronics'),
    dict(source, domain='kitchen'),
]
train_dataloader = dict(dataset=source)
test_dataloader = dict(dataset=dict(datasets=domains))
