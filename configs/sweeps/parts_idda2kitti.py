# What each part of the street recipe is worth.
configs = [
    'parts/whole',
    'parts/no_jitter',
    'parts/no_pasta',
    'parts/no_scale',
    'parts/no_rare_classes',
    'parts/no_class_weights',
    'parts/no_dice',
    'parts/no_gentle',
    'parts/with_averaging',
    'parts/with_randconv',
    'parts/with_ibn',
    'parts/with_shade',
]
seeds = 1
