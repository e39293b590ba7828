"""The real model and its watchdog, over a scripted core that dies when a prompt says so."""

import json
import logging.config
from pathlib import Path

from engines.vlm import DeepSeekOcr
from engines.vlm.corelog import CoreLog
from engines.vlm.generation import Answer
from engines.vlm.pictures import PHRASE
from engines.vlm.watchdog import Watchdog

LAST_WORDS = {"oom": "CUDA out of memory. Tried to allocate 2 GiB", "crash": "a kernel failed"}


class Core:
    special_tokens = ()
    dtype = "bfloat16"

    def __init__(self, fate):
        log = CoreLog()
        logging.config.dictConfig(json.loads(Path(log.config_path).read_text()))
        self.fate, self.dead = fate, False
        self.devices = {"scripted": "cpu"}
        self.watchdog = Watchdog(lambda: self.dead, log)

    def generate(self, requests, job):
        """`fate` is a file that names the next death. A prompt that names one always dies."""
        death = job.params.custom_prompt
        if death == "fail":
            raise ValueError("only this request failed")
        if self.fate.exists():
            death = self.fate.read_text()
            self.fate.unlink()
        if death in LAST_WORDS:
            logging.getLogger("vllm.core").error("Fatal", exc_info=RuntimeError(LAST_WORDS[death]))
            self.dead = True
            raise RuntimeError("see above")
        return [Answer(PHRASE) for _ in requests]

    def close(self):
        self.watchdog.stand_down()


class Mortal(DeepSeekOcr):
    requires = ()

    def fetch(self):
        pass

    def load(self):
        self._vllm = Core(Path(self.options.model))
