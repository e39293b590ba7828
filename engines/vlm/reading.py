"""A page at each of the three levels."""

from typing import Any

from engines.model import Job
from engines.vlm import grounding, markup, passages, pictures, prompts
from engines.vlm.generation import Generator
from engines.vlm.options import VlmParams
from engines.vlm.passages import Passage
from engines.vlm.profiles import Profile
from engines.vlm.regions import Survey
from engines.vlm.requests import Question, Requests
from spillgate.documents.page import Entity

LOCATING_TOKENS = 1024
MOST_SHRINKING = 2  # past which a warning says that small writing may be lost


class Reader:
    def __init__(
        self, generator: Generator, profile: Profile, job: Job, max_tokens: int, max_regions: int
    ) -> None:
        self._requests = Requests(generator, job, max_tokens)
        self._profile = profile
        self._params: VlmParams = job.params
        self._max_regions = max_regions
        self._height, self._width = job.tensors["image"].shape[:2]
        self._whole = [0, 0, self._width, self._height]

    def read(self) -> dict[str, Any]:
        """The page, less its number and the name of its model."""
        level, custom = self._params.level, prompts.is_custom(self._params)
        spans, located = self._first_pass()
        page: dict[str, Any] = {"width": self._width, "height": self._height, "lines": []}
        layout = passages.is_layout(spans) or not custom
        parts = passages.of_layout(spans) if layout else passages.of_phrases(spans)
        if level == "max":
            found = [] if layout else _entities(parts)
            survey = Survey(self._requests, self._profile, parts, self._max_regions)
            survey.run([box for span in located for box in span.boxes], self._whole)
            page |= {"regions": survey.regions, "entities": found + survey.entities}
        written = [part.markdown for part in parts] if layout else [passages.prose(spans)]
        markdown = _joined(written)
        # A caller's own prompt may ask for markup, and then that is the answer.
        page["text"] = markdown if custom else _joined([markup.plain(part) for part in written])
        if level != "min":
            safe = "\n\n".join(filter(None, (markup.harmless(_joined([part])) for part in written)))
            page |= {"markdown": safe, "blocks": [b for p in parts for b in p.blocks()]}
            if markdown and not page["blocks"]:
                self._requests.warnings.append("the model gave no boxes, so there are no blocks")
        return page | {"warnings": self._size_warnings() + self._requests.warnings}

    def _first_pass(self) -> tuple[list[grounding.Span], list[grounding.Span]]:
        """The main answer and, at max, where the model sees seals."""
        profile = self._profile
        questions = [Question("the page", prompts.main(profile, self._params), self._whole)]
        if self._params.level == "max" and profile.grounding:
            prompt = prompts.framed(profile, profile.grounding.seals)
            questions.append(Question("the search for seals", prompt, self._whole, LOCATING_TOKENS))
        main, *seals = [
            grounding.parse(answer, self._width, self._height)
            for answer in self._requests.ask(questions)
        ]
        return main, seals[0] if seals else []

    def _size_warnings(self) -> list[str]:
        times = max(self._whole) / pictures.LONGEST_SIDE
        if times <= MOST_SHRINKING:
            return []
        return [f"the image was shrunk {times:.0f} times or more, so small writing may be lost"]


def _entities(phrases: list[Passage]) -> list[Entity]:
    return [
        Entity(type="located", text=phrase.markdown, confidence=None, bbox=phrase.bbox)
        for phrase in phrases
        if phrase.bbox
    ]


def _joined(paragraphs: list[str]) -> str:
    return grounding.untagged("\n\n".join(filter(None, paragraphs)))
