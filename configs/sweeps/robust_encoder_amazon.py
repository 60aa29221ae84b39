# The probe on a frozen text encoder, without and with MAD.
configs = ['baselines/robust_encoder_amazon', 'mad/robust_encoder_amazon']
seeds = 3
