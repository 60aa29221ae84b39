_base_ = [__import__('mad_mm').config_path('mad/erm_amazon')]
custom_imports = dict(imports=['busy_heads'])
model = dict(head=dict(type='BusyMADClsHead', remedy='balanced'))
