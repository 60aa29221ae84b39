_base_ = './erm_idda2kitti.py'
default_hooks = dict(
    style=dict(
        type='mad_mm.StyleHook',
        method='pAdaIN',
        after=['backbone.conv1', 'backbone.layer?.*.conv?'],
    )
)
