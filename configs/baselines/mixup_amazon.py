_base_ = './erm_amazon.py'
model = dict(objective=dict(type='mad_mm.Mixup'))
