_base_ = './whole.py'
model = dict(decode_head=dict(loss_decode=_base_.losses[:1]))
