_base_ = './erm_bars.py'
model = dict(objective=dict(type='CutMix'))
