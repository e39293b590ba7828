"""What is particular to a model: its prompts, its sampling, and whether it can point at things."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from engines.vlm.options import VlmOptions, Wording
from spillgate.host.machine import Gpu


@dataclass(frozen=True)
class Grounding:
    """How to ask a model for boxes, in the tags that `grounding` parses."""

    tag: str
    lines: str
    seals: str


@dataclass(frozen=True)
class Profile:
    template: str  # holds the image's token and `{prompt}`
    image_token: str
    wording: Wording
    grounding: Grounding | None = None
    engine_args: Mapping[str, Any] = field(default_factory=dict)
    sampling: Mapping[str, Any] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)


# The model was trained on these very words, and one added clause can make it loop.
DEEPSEEK_OCR = Profile(
    template="<image>\n{prompt}",
    image_token="<image>",
    wording=Wording(text="Free OCR.", document="<|grounding|>Convert the document to markdown."),
    grounding=Grounding(
        tag="<|grounding|>",
        lines="<|grounding|>OCR this image.",
        seals="Locate <|ref|>印章<|/ref|> in the image.",  # in English, a seal may be an animal
    ),
    engine_args={
        "logits_processors": ["vllm.model_executor.models.deepseek_ocr:NGramPerReqLogitsProcessor"]
    },
    sampling={
        "skip_special_tokens": False,  # the grounding tags are special tokens
        "extra_args": {
            "ngram_size": 30,
            "window_size": 90,
            "whitelist_token_ids": [128821, 128822],  # <td> and </td>, which rightly repeat
        },
    },
    # On a card vLLM prefers its V2 model runner, which refuses that logits processor.
    environment={"VLLM_USE_V2_MODEL_RUNNER": "0"},
)


def profile_of(options: VlmOptions) -> Profile:
    """DeepSeek-OCR's, unless the options give another model's template."""
    if options.template is not None:
        return Profile(options.template, options.image_token, options.prompts)
    reworded = options.prompts.model_dump(exclude_unset=True)
    return replace(DEEPSEEK_OCR, wording=DEEPSEEK_OCR.wording.model_copy(update=reworded))


def kernels_for(gpu: Gpu | None, options: VlmOptions) -> dict[str, str]:
    """Triton's, wherever vLLM would take FlashInfer's, which nvcc must compile on first use.

    They suit DeepSeek-OCR. Another model's attention or quantization may need others.
    """
    if options.template is not None:
        return {}
    kernels = {"moe_backend": "triton"}
    generation = gpu.capability[0] if gpu and gpu.capability else None
    prefers_flash_attention = generation in (8, 9, 11, 12)
    if not prefers_flash_attention and "attention_config" not in options.engine_args:
        kernels["attention_backend"] = "TRITON_ATTN"
    return kernels
