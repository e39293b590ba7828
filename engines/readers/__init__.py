"""The Paddle models behind DeepSeek-OCR's parameters, so that its jobs can overflow to them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict

from engines.model import Fields, Job, Model, Result, Setup
from engines.ocr import Ocr
from engines.structure import Structure
from spillgate.documents.page import Direction
from spillgate.result import Array
from spillgate.validation import Lang


class ReadersOptions(Fields):
    ocr: dict[str, Any] = {}
    structure: dict[str, Any] = {}


class ReadersParams(Fields):
    model_config = ConfigDict(extra="ignore")  # the context fields shape only the level max

    level: Literal["min", "middle"] = "min"
    direction: Direction = "auto"
    lang: Lang = None
    custom_prompt: None = None


class CpuReaders(Model):
    role = "read"
    yields_to_text_layer = True
    inputs = Ocr.inputs
    outputs = Ocr.outputs
    Options = ReadersOptions
    Params = ReadersParams
    requires = Ocr.requires
    extra = Ocr.extra
    threaded = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        # `structure` is first because it needs more, so its remedy names all that is missing.
        self._models: dict[str, Model] = {
            "middle": Structure(replace(setup, name="structure", options=self.options.structure)),
            "min": Ocr(replace(setup, name="ocr", options=self.options.ocr)),
        }
        self.memory_mb = sum(model.memory_mb for model in self._models.values())

    def fetch(self) -> None:
        for model in self._models.values():
            model.fetch()

    def weights_to_copy(self) -> Mapping[str, Path]:
        copies = (model.weights_to_copy() or {} for model in self._models.values())
        return {name: path for copy in copies for name, path in copy.items()}

    def fingerprint_files(self) -> Sequence[Path]:
        return [path for model in self._models.values() for path in model.fingerprint_files() or ()]

    def load(self) -> None:
        for model in self._models.values():
            model.load()

    def known_answer(self) -> str | None:
        answers = {model.setup.name: model.known_answer() for model in self._models.values()}
        return "; ".join(f"{name} {answer}" for name, answer in answers.items() if answer) or None

    def network_devices(self) -> Mapping[str, str]:
        reports = (model.network_devices() for model in self._models.values())
        return {name: device for report in reports for name, device in report.items()}

    def load_warnings(self) -> Sequence[str]:
        warnings = (one for model in self._models.values() for one in model.load_warnings())
        return list(dict.fromkeys(warnings))

    def example(self) -> dict[str, Array]:
        return self._models["min"].example()

    def run(self, job: Job) -> Result:
        return self._models[job.params.level].run(job)
