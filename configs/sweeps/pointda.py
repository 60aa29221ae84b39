# The paper's PointDA-10 table.
configs = [
    'baselines/erm_pointda',
    'mad/erm_pointda',
    'baselines/mixstyle_pointda',
    'mad/mixstyle_pointda',
    'baselines/dsu_pointda',
    'mad/dsu_pointda',
]
seeds = 5
