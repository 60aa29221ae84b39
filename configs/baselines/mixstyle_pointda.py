_base_ = './erm_pointda.py'
default_hooks = dict(
    style=dict(type='mad_mm.StyleHook', method='MixStyle', after=['backbone.layer[1-3]'])
)
