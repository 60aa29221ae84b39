"""Foundation backbones, on transformers and peft: the extra ``[foundation]``."""

from mad_mm.models.foundation.dinov2 import DINOv2
from mad_mm.models.foundation.text_encoder import RawText, TextEncoder

__all__ = ['DINOv2', 'RawText', 'TextEncoder']
