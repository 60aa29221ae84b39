"""A pretrained encoder of raw text."""

from collections.abc import Sequence
from typing import Any

from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mad_mm.models.foundation.base import FoundationModel, loading
from mad_mm.registry import MODELS


@MODELS.register_module()
class RawText(BaseDataPreprocessor):
    """Passes texts on as they are."""

    TAKES_TEXT = True

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        return data


@MODELS.register_module()
class TextEncoder(FoundationModel):
    """Gives the mean over a text's first ``max_length`` tokens, with ``prefix`` put before it."""

    def __init__(
        self, name: str, *, prefix: str = '', max_length: int = 512, **options: Any
    ) -> None:
        super().__init__(name, **options)
        from transformers import AutoTokenizer

        with loading(name) as place:
            self.tokenizer = AutoTokenizer.from_pretrained(
                place, revision=options.get('revision'), trust_remote_code=False
            )
        self.prefix, self.max_length = prefix, min(max_length, self.tokenizer.model_max_length)

    def recipe(self) -> Any:
        return None  # The inputs are token ids, which hold all that the tokenizer does.

    def encode(self, inputs: list[list[int]]) -> list[Tensor]:
        batch = self.tokenizer.pad({'input_ids': inputs}, return_tensors='pt').to(
            self.origin.device
        )
        states, mask = self.base(**batch).last_hidden_state, batch['attention_mask'][..., None]
        return [(states * mask).sum(1) / mask.sum(1)]

    def forward(self, texts: Sequence[str]) -> Tensor:
        tokens = self.tokenizer(
            [self.prefix + text for text in texts], truncation=True, max_length=self.max_length
        )
        return self.features(tokens['input_ids'])[0]
