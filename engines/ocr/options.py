"""The settings of text reading, and the weights that they choose."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field

from engines.model import Fields, Setup, Unavailable
from engines.paddlekit import weights
from engines.paddlekit.runtime import import_paddleocr
from engines.paddlekit.weights import Weights

ORIENTATION = "PP-LCNet_x1_0_doc_ori"

# Options that save memory, and what each costs, by subject. A later step may reword a subject.
Step = tuple[dict[str, Any], dict[str, str]]


@dataclass(frozen=True)
class TextWeights:
    detector: Weights
    recognizer: Weights
    orientation: Weights | None
    warnings: list[str]  # what every page must say of a helper that is missing


class TextOptions(Fields):
    language: str = "ch"  # one of PaddleOCR's codes; this one reads English too
    size: Literal["auto", "tiny", "small", "medium"] = "auto"
    detector: str | None = None  # a model's name, in place of the one that `size` gives
    recognizer: str | None = None
    detection_side: int = Field(960, ge=320, le=8192)  # the shorter side, at the first look
    condense: float = Field(0.7, ge=0.5, le=1)  # the least share of its width that a line keeps
    turn_pages: bool = True
    known_answer: bool = True

    def sized(self, setup: Setup, large: bool) -> Self:
        """With "auto" settled: a size that `--models-dir` holds, or else the usual one."""
        if self.size != "auto":
            return self
        sizes = ["medium", "small", "tiny"] if large else ["small", "medium", "tiny"]
        by_name = {f"PP-OCRv6_{size}_det": size for size in sizes}
        return self.model_copy(update={"size": by_name[weights.first_held(setup, list(by_name))]})

    @property
    def detector_name(self) -> str:
        return self.detector or f"PP-OCRv6_{self.size}_det"

    @property
    def usual_recognizer_name(self) -> str | None:
        """The recogniser's name, unless only PaddleOCR's table of languages can give it."""
        return self.recognizer or (f"PP-OCRv6_{self.size}_rec" if self.language == "ch" else None)

    @property
    def large(self) -> bool:
        names = f"{self.detector_name} {self.usual_recognizer_name}"
        return "medium" in names or "server" in names

    def required(self) -> list[str]:
        """The models without which it cannot read: the detector, the recogniser, any others."""
        return [self.detector_name, self.usual_recognizer_name or self._recognizer_name()]

    def helpers(self) -> list[str]:
        return [ORIENTATION] if self.turn_pages else []

    def leaner(self, setup: Setup, fixed: Set[str]) -> Iterator[Step]:
        """Ways to need less of a card, the least harmful first. The user has set `fixed`."""
        small = self.model_copy(update={"size": "small"})
        names = filter(None, [small.detector_name, small.usual_recognizer_name])
        if self.size == "medium" and all(weights.is_held(setup, name) for name in names):
            yield (
                {"size": "small"},
                {"text": "the medium text models (the small ones read instead)"},
            )

    def fetch_text(self, setup: Setup) -> TextWeights:
        return self.text_weights(weights.find(setup, self.required(), self.helpers()))

    def text_weights(self, found: Mapping[str, Weights]) -> TextWeights:
        detector, recognizer = (found[name] for name in self.required()[:2])
        orientation = found.get(ORIENTATION) if self.turn_pages else None
        lack = f"{ORIENTATION} is missing, so a Chinese page on its side counts as vertical text"
        warnings = [lack] if self.turn_pages and not orientation else []
        return TextWeights(detector, recognizer, orientation, warnings)

    def _recognizer_name(self) -> str:
        """The table of languages costs an import of several seconds."""
        _, name = import_paddleocr().PaddleOCR._get_ocr_model_names(None, self.language, None)
        if name is None:
            raise Unavailable(
                f"PaddleOCR has no model for the language '{self.language}'",
                "Set the option `language` to one of its codes, such as ch, en, japan, fr or ru",
            )
        return str(name).replace("PP-OCRv6_medium", f"PP-OCRv6_{self.size}")
