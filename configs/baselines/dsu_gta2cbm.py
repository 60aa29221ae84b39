_base_ = './erm_gta2cbm.py'
# To restyle the input image alone, set after=[] and before=['backbone'].
default_hooks = dict(
    style=dict(
        type='mad_mm.StyleHook',
        method='DSU',
        after=['backbone.conv1', 'backbone.maxpool', 'backbone.layer[1-4]'],
    )
)
