# What `mad-mm demo` trains first: MAD alone, with no augmentation.
_base_ = './streets.py'
default_hooks = dict(style=None)
