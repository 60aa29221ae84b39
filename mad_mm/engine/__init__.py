"""Hooks, loops and wrappers. All behaviour lives in these, so any ``Runner`` can use it."""

from mad_mm.engine.checkpoint_hook import CheckpointHook
from mad_mm.engine.finite_hook import FiniteLossHook
from mad_mm.engine.painting_hook import PaintingHook
from mad_mm.engine.progress_hook import ProgressHook
from mad_mm.engine.results_hook import ResultsHook
from mad_mm.engine.scoring_loops import TestLoop, ValLoop
from mad_mm.engine.speed_hooks import ChannelsLastHook, FoldNormHook
from mad_mm.engine.stage_hook import MADStageHook
from mad_mm.engine.style_hook import StyleHook
from mad_mm.engine.train_loops import EpochLoop, StepLoop
from mad_mm.engine.vocabulary_hook import VocabularyHook
from mad_mm.engine.wrappers import CPUAmpOptimWrapper, CPUDistributedDataParallel

__all__ = [
    'CPUAmpOptimWrapper',
    'CPUDistributedDataParallel',
    'ChannelsLastHook',
    'CheckpointHook',
    'EpochLoop',
    'FiniteLossHook',
    'FoldNormHook',
    'MADStageHook',
    'PaintingHook',
    'ProgressHook',
    'ResultsHook',
    'StepLoop',
    'StyleHook',
    'TestLoop',
    'ValLoop',
    'VocabularyHook',
]
