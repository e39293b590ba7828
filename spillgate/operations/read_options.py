"""Which model reads at which level."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from spillgate import Code, SpillgateError
from spillgate.documents.page import Level
from spillgate.settings.schema import DEEPSEEK, INPAINTERS, PREFERRED

PADDLE = ("ocr", "structure")


@dataclass(frozen=True)
class ReadOptions:
    """What a caller asks of a reading. `context` is for a vision model's prompts."""

    level: Level = "min"
    model: str | None = None
    direction: str = "auto"
    context: dict[str, str] = field(default_factory=dict)

    def choose(self, enabled: Collection[str]) -> str:
        """The model. One that is on is never passed over for being unavailable."""
        model = self.model or next((m for m in PREFERRED[self.level] if m in enabled), None)
        if model is None:
            wanted = " or ".join(reversed(PREFERRED[self.level]))
            text = f"no model for the level {self.level} is enabled; add {wanted} to --models"
            raise SpillgateError(Code.MODEL_UNAVAILABLE, text)
        if model not in (readers := [m for m in enabled if m not in (*INPAINTERS, "pdf")]):
            text = f"unknown reading model '{model}'; there are: {', '.join(readers) or 'none'}"
            raise SpillgateError(Code.UNKNOWN_MODEL, text)
        if model == "ocr" and self.level != "min":
            text = f"ocr reads only at the level min; structure reads at {self.level}"
            raise SpillgateError(Code.INVALID_REQUEST, text)
        if model in PADDLE and self.context.get("custom_prompt"):
            text = f"custom_prompt needs the model {DEEPSEEK}, and {model} takes no prompt"
            raise SpillgateError(Code.INVALID_REQUEST, text)
        return model

    def params(self, model: str) -> dict[str, Any]:
        level = "middle" if (model, self.level) == ("structure", "min") else self.level
        context = {} if model in PADDLE else self.context
        return {"level": level, "direction": self.direction, **context}
