_base_ = './erm_pacs.py'
default_hooks = dict(
    style=dict(
        type='mad_mm.StyleHook',
        method='DSU',
        after=['backbone.conv1', 'backbone.maxpool', 'backbone.layer[1-4]'],
    )
)
