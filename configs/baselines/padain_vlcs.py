_base_ = './erm_vlcs.py'
default_hooks = dict(
    style=dict(
        type='mad_mm.StyleHook',
        method='pAdaIN',
        after=['backbone.conv1', 'backbone.layer?.*.conv?'],
    )
)
