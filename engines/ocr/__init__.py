"""The model `ocr`: the lines of a page in reading order, from PP-OCR's networks."""

from typing import Literal

from engines.model import Fields, Job, Result, Setup
from engines.ocr.base import PaddleModel
from engines.ocr.options import TextOptions
from engines.paddlekit.memory import TEXT_MB
from engines.paddlekit.network import Networks
from engines.paddlekit.runtime import import_paddleocr, reporting_gpu_memory
from spillgate.documents.page import Direction


class OcrParams(Fields):
    level: Literal["min"] = "min"
    direction: Direction = "auto"


class Ocr(PaddleModel):
    yields_to_text_layer = True
    Options = TextOptions
    Params = OcrParams

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.options = self.options.sized(setup, large=setup.on_gpu)
        self.threaded = not setup.on_gpu
        self.memory_mb = 2200 if self.options.size == "medium" else 1200
        self.gpu_memory_mb = self._gpu_mb(self.options)

    def fetch(self) -> None:
        self._find_weights()
        self._weights = self.options.text_weights(self._found)

    def load(self) -> None:
        import_paddleocr()  # first, to explain an OpenCV that cannot be imported
        from engines.ocr.reader import Reader

        networks = self._networks = Networks(self.setup.device, self.setup.gpu_claim_mb)
        self._reader = Reader(self._weights, self.options, self.setup.device, networks)

    def run(self, job: Job) -> Result:
        with reporting_gpu_memory(self.setup.device):
            upright = self._reader.set_upright(job, job.tensors["image"])
            reading = self._reader.read(job, upright, job.params.direction)
        page = reading.page(upright.frame, self.setup.name, self._weights.warnings)
        return Result(data=dict(page))

    def _gpu_mb(self, options: TextOptions) -> int:
        return TEXT_MB[self.gpu_runtime][options.large]
