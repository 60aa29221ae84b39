_base_ = './erm_pointda.py'
default_hooks = dict(
    style=dict(type='mad_mm.StyleHook', method='DSU', after=['backbone.layer[1-4]'])
)
