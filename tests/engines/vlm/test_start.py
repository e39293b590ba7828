"""What the model makes of a start that failed, and of its first answers."""

import json
from pathlib import Path

import pytest

from engines import cuda
from engines.model import GpuSetup, Result, Setup, Unavailable
from engines.vlm import DeepSeekOcr
from engines.vlm.corelog import CoreLog
from engines.vlm.generation import Answer
from engines.vlm.watchdog import Watchdog


class Parrot:
    special_tokens = ()

    def __init__(self, text, dtype):
        self.text, self.dtype = text, dtype
        self.watchdog = Watchdog(lambda: False, CoreLog())
        self.watchdog.stand_down()

    def generate(self, requests, job):
        return [Answer(self.text) for _ in requests]


def saying(text, dtype="bfloat16", **options):
    model = DeepSeekOcr(Setup("x", options=options))
    model._vllm = Parrot(text, dtype)
    return model


@pytest.mark.parametrize(
    "text", ["Invoice 4821 paid", "# **INVOICE** 4821\n\npaid.", 'It says "invoice4821 Paid".']
)
def test_the_phrase_may_come_in_any_case_or_markup(text):
    assert saying(text).known_answer() == 'read "Invoice 4821 paid"'


@pytest.mark.parametrize("text", ["", "Invoice 4827 paid", "!!!!!!!!"])
def test_a_wrong_answer_is_quoted_unless_the_check_is_off(text):
    with pytest.raises(Unavailable, match=f'it read "{text}" .* `known_answer = false`'):
        saying(text).known_answer()
    assert saying(text, known_answer=False).known_answer() is None


def test_a_subclass_keeps_its_own_work_and_its_own_figure():
    class Counter(DeepSeekOcr):
        def __init__(self, setup):
            super().__init__(setup)
            self.gpu_memory_mb = 20000

        def run(self, job):
            return Result(data={"letters": len(super().run(job).data["text"])})

    model = Counter(Setup("x", "cuda:0"))
    assert (model.known_answer(), model.gpu_setups()) == (None, [GpuSetup(20000)])
    model._vllm = Parrot("Invoice 4821 paid", "bfloat16")
    assert model.known_answer() == 'read "Invoice 4821 paid"'


def test_float16_is_warned_of_and_suspected():
    model = saying("!!!!", "float16")
    assert "float16" in model.load_warnings()[0] and not saying("").load_warnings()
    with pytest.raises(Unavailable, match=r'engine_args\.dtype = "float32"'):
        model.known_answer()


@pytest.mark.parametrize(
    ("logged", "lack_of_memory"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", True),
        ("RuntimeError: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("ValueError: Free memory on device cuda:0 (3.1/23.5 GiB) on startup is less", True),
        ("ValueError: No available memory for the cache blocks.", True),
        ("ValueError: To serve at least one request (0.47 GiB KV cache is needed", True),
        ("RuntimeError: CUDA error: an illegal memory access was encountered", False),
        ("ValueError: Model architectures ['X'] are not supported", False),
    ],
)
def test_only_a_lack_of_memory_asks_for_a_leaner_setup(logged, lack_of_memory):
    log = CoreLog()
    errors = json.loads(Path(log.config_path).read_text())["handlers"]["errors"]["filename"]
    Path(errors).write_text(f"Traceback (most recent call last):\n{logged}\n")
    failure = log.failure_to_start(RuntimeError("See root cause above"))
    assert logged in failure.cause
    assert cuda.out_of_memory(failure) == ("max_model_len" in failure.remedy) == lack_of_memory
