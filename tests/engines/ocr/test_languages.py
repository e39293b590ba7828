"""`lang` chooses a job's recogniser. The others here are the real one under other names."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from engines.model import Fields, Job, Setup, Unavailable
from engines.ocr import Ocr, OcrParams, recognizer_cache
from engines.ocr.options import TextOptions
from engines.paddlekit import runtime, weights
from engines.readers import CpuReaders
from engines.structure import Structure
from spillgate.errors import Code, SpillgateError
from spillgate.languages import FAMILY
from tests.pages import draw_lines
from tests.server import wait_until
from tests.standins import paddle

RUSSIAN, KOREAN, THAI = (f"{family}_PP-OCRv5_mobile_rec" for family in ("eslav", "korean", "th"))
LINES = ["water finds its level", "the river is high today"]
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its Russian recogniser writes each Latin letter as a Cyrillic one."""
    folder = paddle.linked(tmp_path_factory.mktemp("languages"))
    paddle.with_dictionary(folder, lambda old: [one.translate(CYRILLIC) for one in old], RUSSIAN)
    for name in (KOREAN, THAI):
        paddle.disguise(folder, name, "PP-OCRv6_small_rec")
    return folder


def loaded(kind, folder, **options):
    model = kind(Setup("reader", cores=2, options=options, models_dir=folder))
    model.fetch()
    model.load()
    return model


def text_of(model, **params):
    job = Job({"image": np.asarray(draw_lines(LINES))}, model.Params(**params), threads=2)
    return model.run(job).data["text"]


def job_in(lang):
    return Job({}, OcrParams(lang=lang))


def refusal(cache, lang):
    with pytest.raises(SpillgateError) as raised:
        cache.network_for(job_in(lang))
    assert raised.value.code == Code.INVALID_REQUEST
    return raised.value.message


@pytest.fixture
def cache_of(model):
    def cache_of(folder, device="cpu", **options):
        setup, own = Setup("ocr", device, models_dir=folder), model._reader.text_networks[1]
        return recognizer_cache.RecognizerCache(setup, TextOptions(size="small", **options), own)

    return cache_of


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options", "level"),
    [
        (Ocr, {}, "min"),
        (Structure, {"profile": "light"}, "middle"),
        (Structure, {"profile": "full"}, "max"),
        (CpuReaders, {}, "middle"),
    ],
)
def test_a_language_holds_for_one_job_only(folder, kind, options, level):
    model, plain = loaded(kind, folder, **options), "\n".join(LINES)
    assert text_of(model, level=level, lang="ru") == plain.translate(CYRILLIC)
    with pytest.raises(SpillgateError, match="arabic_PP-OCRv5_mobile_rec"):
        text_of(model, level=level, lang="ar")
    assert text_of(model, level=level) == text_of(model, level=level, lang="de") == plain


def test_every_code_has_the_recogniser_that_paddleocr_gives_it():
    paddleocr, options = runtime.import_paddleocr(), TextOptions(size="medium")
    groups = [codes for name, codes in vars(paddleocr._utils.langs).items() if "_LANGS" in name]
    assert groups and set().union(*groups) <= FAMILY.keys()
    for code in FAMILY:
        _, name = paddleocr.PaddleOCR._get_ocr_model_names(None, code, None)
        assert options.recognizer_for(code) == name


@pytest.mark.parametrize(
    ("options", "lang", "name"),
    [
        ({"language": "ru"}, "uk", RUSSIAN),
        ({"language": "ru"}, "en", "PP-OCRv6_small_rec"),
        ({"recognizer": "PP-OCRv5_server_rec"}, "zh", "PP-OCRv5_server_rec"),
        ({"recognizer": "PP-OCRv5_server_rec"}, "fr", "PP-OCRv6_small_rec"),
        ({"recognizer": "korean_PP-OCRv3_mobile_rec"}, "ko", "korean_PP-OCRv3_mobile_rec"),
        ({"recognizer": "korean_PP-OCRv3_mobile_rec"}, "ch", "PP-OCRv6_small_rec"),
        ({"size": "tiny"}, "de", "PP-OCRv6_tiny_rec"),
        ({"size": "tiny"}, "ja", "PP-OCRv6_small_rec"),
    ],
)
def test_the_engines_own_recogniser_reads_the_languages_that_it_can(options, lang, name):
    assert TextOptions(**{"size": "small"} | options).recognizer_for(lang) == name


def test_a_subclass_needs_no_such_parameter(model):
    assert model._recognizers.network_for(Job({}, Fields())) is model._reader.text_networks[1]


@pytest.mark.slow
def test_the_least_recently_used_goes_once_its_job_has_ended(cache_of, folder):
    cache, running = cache_of(folder), job_in("ko")
    cache.network_for(job_in("ru"))
    korean = weakref.ref(cache.network_for(running))
    for lang in ("uk", "en", "th"):
        cache.network_for(job_in(lang))
    assert cache.loaded == [RUSSIAN, THAI]
    assert cache.network_for(running) is korean() and cache.loaded == [RUSSIAN, THAI]
    del running
    gc.collect()
    assert korean() is None


@pytest.mark.slow
def test_threads_that_ask_at_once_share_one(cache_of, folder):
    cache, job = cache_of(folder), job_in("ru")
    with ThreadPoolExecutor(6) as threads:
        assert len(set(threads.map(cache.network_for, [job] * 4 + [job_in("be")] * 2))) == 1


@pytest.mark.slow
def test_missing_weights_are_named_and_serve_as_soon_as_they_are_copied_in(cache_of, tmp_path):
    cache = cache_of(tmp_path)
    message = refusal(cache, "ko")
    assert all(part in message for part in (KOREAN, "other_languages", f"pull --to {tmp_path}"))
    paddle.disguise(tmp_path, KOREAN, "PP-OCRv6_small_rec")
    assert cache.network_for(job_in("ko")).weights.name == KOREAN


@pytest.mark.slow
def test_weights_that_are_broken_or_give_nans_are_named(cache_of, tmp_path):
    for name in (KOREAN, THAI):
        paddle.disguise(tmp_path, name, "PP-OCRv6_small_rec")
    (tmp_path / KOREAN / "inference.onnx").unlink()
    (tmp_path / KOREAN / "inference.onnx").write_bytes(b"half a download")
    paddle.with_output_times(tmp_path, THAI, float("nan"))
    cache = cache_of(tmp_path)
    assert f"{KOREAN} could not be loaded" in refusal(cache, "ko")
    assert f"{THAI} gives NaNs" in refusal(cache, "th") and cache.loaded == []


@pytest.mark.parametrize(("retry_seconds", "tries"), [(3600, 1), (0, 3)])
def test_a_failed_download_is_not_tried_again_for_each_page(
    cache_of, monkeypatch, retry_seconds, tries
):
    asked = []

    def require(setup, name):
        asked.append(name)
        raise Unavailable(f"{name} could not be downloaded (403)", "")

    monkeypatch.setattr(weights, "require", require)
    monkeypatch.setattr(recognizer_cache, "RETRY_SECONDS", retry_seconds)
    cache = cache_of(None)
    for lang in ("ru", "ru", "uk"):
        message = refusal(cache, lang)
        assert f"{RUSSIAN} could not be downloaded (403)" in message and "--models-dir" in message
    assert asked == [RUSSIAN] * tries


@pytest.mark.slow
def test_a_slow_download_holds_no_job_and_serves_once_it_ends(cache_of, folder, monkeypatch):
    asked, arrived = [], threading.Event()

    def require(setup, name):
        asked.append(name)
        arrived.wait(60)
        return weights.Weights(name, folder / name, "onnxruntime")

    monkeypatch.setattr(weights, "require", require)
    monkeypatch.setattr(recognizer_cache, "DOWNLOAD_SECONDS", 0)
    cache = cache_of(None)
    with pytest.raises(SpillgateError, match="cancelled"):
        cache.network_for(Job({}, OcrParams(lang="ru"), cancelled=True))
    assert "still being downloaded" in refusal(cache, "ru")
    arrived.set()
    wait_until(cache._downloads[RUSSIAN][0].done)
    assert cache.network_for(job_in("ru")).weights.name == RUSSIAN and asked == [RUSSIAN]


def test_a_full_card_is_not_blamed_on_the_request(cache_of, folder, monkeypatch):
    def network(*_):
        raise Unavailable("it could not be loaded (CUDA failure 2: out of memory)", "")

    monkeypatch.setattr(recognizer_cache, "Network", network)
    with pytest.raises(SpillgateError) as raised, runtime.reporting_gpu_memory("cuda:0"):
        cache_of(folder, "cuda:0").network_for(job_in("ru"))
    assert raised.value.code == Code.GPU_OUT_OF_MEMORY


@pytest.mark.parametrize("kind", [Ocr, Structure])
def test_keeping_more_claims_more_memory(kind):
    usual, more = (kind(Setup("a", "cuda:0", options=o)) for o in ({}, {"max_recognizers": 6}))
    assert more.gpu_setups()[-1].memory_mb - usual.gpu_setups()[-1].memory_mb == 200
    assert more.memory_mb - usual.memory_mb == 200


def test_other_languages_are_pulled_and_one_that_is_missing_is_a_warning(folder):
    model = Ocr(Setup("ocr", options={"other_languages": ["ko", "de", "ar"]}, models_dir=folder))
    assert KOREAN in model.weights_to_copy() and RUSSIAN not in model.weights_to_copy()
    model.fetch()
    assert ["without arabic_PP-OCRv5_mobile_rec." in one for one in model.load_warnings()] == [True]
