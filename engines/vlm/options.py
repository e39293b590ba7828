"""What the settings and a request may say. docs/deepseek-ocr.md explains it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from engines.model import Fields
from spillgate.documents.page import Direction, Level

Language = Literal["zh", "en"]


class Wording(Fields):
    """What a model is asked. The defaults suit one that was trained to follow instructions."""

    text: str = "Transcribe the text in this image."
    document: str = "Convert this document to Markdown."
    describe_en: str = "Describe this image in detail."
    describe_zh: str = "详细描述这张图片。"


class VlmOptions(Fields):
    model: str = Field("deepseek-ai/DeepSeek-OCR", min_length=1)
    gpu_memory_utilization: float = Field(0.75, gt=0, le=1)
    fixed_memory_mb: PositiveInt | None = None
    max_model_len: PositiveInt = 8192
    max_tokens: PositiveInt = 8192
    max_regions: NonNegativeInt = 24
    known_answer: bool = True
    template: str | None = None
    image_token: str = Field("<image>", min_length=1)
    prompts: Wording = Wording()
    engine_args: dict[str, Any] = Field(default_factory=dict)
    sampling: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for mark in ("{prompt}", self.image_token):
            if self.template is not None and self.template.count(mark) != 1:
                raise ValueError(f"`template` must hold {mark} exactly once")
        for table in ("engine_args", "sampling"):
            if shadowed := sorted(getattr(self, table).keys() & type(self).model_fields.keys()):
                raise ValueError(f"`{shadowed[0]}` is an option of its own, not one of `{table}`")
        return self


class VlmParams(Fields):
    level: Level = "min"
    custom_prompt: str | None = None
    language: Annotated[Language, BeforeValidator(lambda name: str(name or "zh").lower())] = "zh"
    image_name: str | None = None
    image_background: str | None = None
    historical_context: str | None = None
    artistic_notes: str | None = None
    direction: Direction | None = None  # the model finds the reading order for itself
