"""A reader proves itself on a drawn page, with the real networks, sound and spoilt."""

import random
import string

import pytest

from engines import loading
from engines.model import GpuSetup, Result, Setup, Unavailable
from engines.ocr import Ocr
from engines.ocr.detector import Detector
from engines.readers import CpuReaders
from engines.structure import Structure
from tests.standins import paddle

DETECTOR, RECOGNIZER = "PP-OCRv6_small_det", "PP-OCRv6_small_rec"
GREEK = "el_PP-OCRv5_mobile_rec"


def loaded(model, folder, **options):
    model = model(Setup("reader", options=options, models_dir=folder))
    model.fetch()
    model.load()
    return model


def without(characters):
    """The dictionary of another script, in which these have no place."""
    return lambda known: [chr(0xE000 + n) if c in characters else c for n, c in enumerate(known)]


def mixing(characters):
    swaps = dict(zip(characters, characters[1:] + characters[0], strict=True))
    return lambda known: [swaps.get(c, c) for c in known]


@pytest.fixture
def folder(tmp_path):
    return paddle.linked(tmp_path)


def test_sound_readers_give_the_known_answer_and_name_their_devices():
    model = loaded(CpuReaders, paddle.models())
    assert model.known_answer() == "structure read 10 drawn lines; ocr read 10 drawn lines"
    assert model.network_devices() == dict.fromkeys(paddle.NAMES, "cpu")
    (warning,) = model.load_warnings()
    assert warning.startswith("It reads without PP-FormulaNet_plus-S.")


@pytest.mark.parametrize(
    ("model", "options"),
    [(Ocr, {}), pytest.param(Structure, {"profile": "full"}, marks=pytest.mark.slow)],
)
def test_a_scrambled_dictionary_makes_a_reader_unavailable(folder, model, options):
    paddle.with_dictionary(folder, lambda known: random.Random(0).sample(known, len(known)))
    with pytest.raises(Unavailable, match="where 'the quick brown fox") as raised:
        loaded(model, folder, **options).known_answer()
    assert str(folder / RECOGNIZER) in raised.value.remedy


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change", "answer"),
    [
        (GREEK, without(string.ascii_letters), "read 5 drawn lines"),
        (GREEK, mixing(string.ascii_lowercase), "read 5 drawn lines"),  # listed, but not learnt
        (GREEK, without(string.ascii_letters + string.digits), None),
        (RECOGNIZER, without(string.ascii_letters), "read 5 drawn lines"),
    ],
)
def test_a_recogniser_is_asked_only_for_what_it_can_read(folder, name, change, answer):
    paddle.with_dictionary(folder, change, name)
    assert loaded(Ocr, folder, recognizer=name).known_answer() == answer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change"),
    [
        (RECOGNIZER, mixing(string.ascii_lowercase)),
        (GREEK, lambda known: mixing(string.digits)(without(string.ascii_letters)(known))),
    ],
)
def test_a_dictionary_that_is_wrong_in_part_is_caught(folder, name, change):
    paddle.with_dictionary(folder, change, name)
    with pytest.raises(Unavailable, match="was drawn"):
        loaded(Ocr, folder, recognizer=name).known_answer()


def test_a_detector_that_finds_nothing_is_caught(folder):
    paddle.with_output_times(folder, DETECTOR, 0)
    with pytest.raises(Unavailable, match=r"read nothing where.*`known_answer = false`"):
        loaded(Ocr, folder).known_answer()
    assert loaded(Ocr, folder, known_answer=False).known_answer() is None


def test_two_lines_of_ten_may_be_missed_and_three_may_not(monkeypatch):
    model, find = loaded(Ocr, paddle.models()), Detector.find
    monkeypatch.setattr(Detector, "find", lambda *given: find(*given)[2:])
    assert model.known_answer() == "read 8 drawn lines, and missed 2"
    monkeypatch.setattr(Detector, "find", lambda *given: find(*given)[3:])
    with pytest.raises(Unavailable, match="read nothing where"):
        model.known_answer()


@pytest.mark.parametrize("base", [Ocr, Structure])
def test_what_a_subclass_makes_of_a_page_has_no_part_in_the_answer(base, tmp_path):
    class Counter(base):
        def run(self, job):
            return Result(data={"letters": len(super().run(job).data["text"])})

    model = Counter(Setup("counter", models_dir=paddle.models()))
    assert loading.load(model, tmp_path / "crashes").known_answer == "read 10 drawn lines"


@pytest.mark.parametrize("base", [Ocr, Structure])
@pytest.mark.parametrize("gpu", [False, True])
def test_a_subclass_may_bring_its_own_networks(base, gpu, tmp_path):
    class Own(base):
        def __init__(self, setup):
            super().__init__(setup)
            self.gpu_memory_mb = 7000

        def can_use_gpu(self):
            return gpu

        def fetch(self): ...

        def load(self): ...

        def run(self, job):
            return Result()

    model = Own(Setup("own", "cuda:0", models_dir=tmp_path))
    assert (model.gpu_obstacle() is None, model.gpu_setups()) == (gpu, [GpuSetup(7000)])
    state = loading.load(model, tmp_path / "crashes")
    assert (state.known_answer, state.networks, state.warnings) == (None, {}, [])


@pytest.mark.parametrize("name", [DETECTOR, "PP-OCRv4_mobile_seal_det"])
def test_a_network_that_gives_nans_is_named_though_the_page_has_no_work_for_it(folder, name):
    paddle.with_output_times(folder, name, float("nan"))
    with pytest.raises(Unavailable, match=f"{name} gives NaNs on cpu"):
        loaded(Structure, folder, tables=False).known_answer()
