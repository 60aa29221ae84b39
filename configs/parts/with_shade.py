_base_ = './whole.py'
_base_.train_dataloader.dataset.pipeline[4] = dict(type='mad_mm.SHADEViews')
objects = [5, 6, 7, *range(11, 19)]
model = dict(type='mad_mm.Segmentor', objective=dict(type='mad_mm.SHADE', things=objects))
