_base_ = './erm_amazon.py'
default_hooks = dict(
    style=dict(type='mad_mm.StyleHook', method='MixStyle', after=['backbone.layer1'])
)
