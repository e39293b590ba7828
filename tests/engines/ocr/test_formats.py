"""Each engine gets the weights that its runtime reads, from paddlex's real download manager."""

import shutil
from itertools import permutations
from types import SimpleNamespace

import pytest

from engines.model import Setup, Unavailable
from engines.ocr import Ocr
from engines.paddlekit import weights
from engines.readers import CpuReaders
from engines.structure import Structure

ONNX, PADDLE = "onnxruntime-gpu", "paddlepaddle-gpu"
DETECTOR, RECOGNIZER = "PP-OCRv6_medium_det", "PP-OCRv6_medium_rec"
# The model, its device and its environment's GPU build.
ENGINES = {
    "cpu": (Structure, "cpu", None),
    "onnx": (Ocr, "cuda:0", ONNX),
    "paddle": (Structure, "cuda:0", PADDLE),
}


def fill(folder, *files):
    folder.mkdir(parents=True, exist_ok=True)
    for file in files or [
        "inference.onnx" if folder.name.endswith("_onnx") else "inference.pdiparams"
    ]:
        (folder / file).write_text(folder.name)


@pytest.fixture
def hub(hubs, monkeypatch):
    """The only hub. Its packages hold files of the right names."""
    state = SimpleNamespace(answers=True, serves=True, lacks=set(), probes=0, asked=[])

    class Hoster(hubs._BaseModelHoster):
        model_list = hubs.ALL_MODELS

        @classmethod
        def is_available(cls):
            state.probes += 1
            return state.answers

        def _download(self, name, folder):
            state.asked.append(name)
            if not state.serves:
                raise TimeoutError
            if name in state.lacks:
                raise FileNotFoundError
            fill(folder)

        def is_model_package_not_found_error(self, error):
            return isinstance(error, FileNotFoundError)

    monkeypatch.setattr(hubs._ModelManager, "hoster_candidates", [Hoster])
    return state


@pytest.fixture
def fetched(install):
    def fetched(engine, models_dir=None, **options):
        model, device, build = ENGINES[engine]
        install(build)
        model = model(Setup("reader", device, options=options, models_dir=models_dir))
        model.fetch()
        return {name: held.runtime for name, held in model._found.items()}

    return fetched


@pytest.mark.parametrize("order", list(permutations(ENGINES)), ids="-".join)
def test_an_engine_gets_its_format_whoever_filled_the_cache_first(hub, fetched, order):
    online = {engine: fetched(engine, size="medium") for engine in order}
    assert set(online["onnx"].values()) == {"onnxruntime"}
    assert set(online["paddle"].values()) == {"paddle_static"}
    only_paddle = {name for name, runtime in online["cpu"].items() if runtime != "onnxruntime"}
    assert only_paddle == {"PP-DocLayout-M", "PP-OCRv4_mobile_seal_det", "PP-FormulaNet_plus-S"}
    assert len(hub.asked) == len(set(hub.asked))

    hub.answers, hub.probes = False, 0
    assert {engine: fetched(engine, size="medium") for engine in order} == online
    assert hub.probes == 0


def test_offline_the_other_format_serves(hub, fetched):
    fetched("paddle")
    hub.answers = False
    assert fetched("cpu", profile="full")[DETECTOR] == "paddle_static"


def test_without_paddlepaddle_every_choice_is_onnx(hub, fetched, monkeypatch):
    for module in ("engines.paddlekit.weights", "engines.structure.options"):
        monkeypatch.setattr(f"{module}.is_installed", lambda runtime: runtime == "onnxruntime")
    found = fetched("cpu")
    assert found["PP-DocLayout_plus-L"] == "onnxruntime"
    assert all(name.endswith("_onnx") for name in hub.asked)


@pytest.mark.parametrize("fault", ["answers", "serves"])
def test_dead_hubs_are_waited_on_once_and_the_remedy_names_every_folder(hub, fetched, fault):
    setattr(hub, fault, False)
    with pytest.raises(Unavailable) as raised:
        fetched("cpu")
    assert hub.probes == 1 and len(hub.asked) <= 1
    remedy = raised.value.remedy
    assert "spillgate pull --to FOLDER" in remedy and "https://huggingface.co/" in remedy
    assert remedy.rpartition(": ")[2].split(", ") == [
        "PP-OCRv6_small_det_onnx",
        "PP-OCRv6_small_rec_onnx",
        "PP-DocLayout-M",
        "PP-LCNet_x1_0_doc_ori_onnx",
        "PP-OCRv4_mobile_seal_det",
        "SLANet_plus_onnx",
        "PP-FormulaNet_plus-S",
    ]


def test_a_package_that_the_hub_lacks_stops_no_other(hub, fetched):
    hub.lacks = {f"{DETECTOR}_onnx"}
    found = fetched("onnx")
    assert (found[DETECTOR], found[RECOGNIZER]) == ("paddle_static", "onnxruntime")


def test_a_folder_s_remedy_names_all_that_it_lacks(fetched, tmp_path):
    fill(tmp_path / DETECTOR)
    with pytest.raises(Unavailable) as raised:
        fetched("paddle", tmp_path)
    assert f"{RECOGNIZER}, PP-DocLayout_plus-L" in raised.value.cause
    assert f"spillgate pull --to {tmp_path}" in raised.value.remedy
    assert "PP-FormulaNet_plus-L" in raised.value.remedy and DETECTOR not in raised.value.remedy


@pytest.mark.parametrize("apart", [False, True])
def test_a_folder_with_both_formats_gives_each_engine_its_own(fetched, tmp_path, apart):
    for name in (DETECTOR, RECOGNIZER, "PP-DocLayout_plus-L"):
        fill(tmp_path / name)
        fill(tmp_path / (f"{name}_onnx" if apart else name), "inference.onnx")
    runtimes = [set(fetched(engine, tmp_path).values()) for engine in ENGINES]
    assert runtimes == [{"onnxruntime"}, {"onnxruntime"}, {"paddle_static"}]


@pytest.mark.parametrize(
    ("engine", "folders", "stuck", "needed"),
    [
        ("onnx", [DETECTOR, RECOGNIZER], f"{DETECTOR}, {RECOGNIZER}", "inference.onnx"),
        ("onnx", [f"{DETECTOR}_onnx", RECOGNIZER], RECOGNIZER, "inference.onnx"),
        ("paddle", [f"{DETECTOR}_onnx", RECOGNIZER], DETECTOR, "inference.pdiparams"),
    ],
)
def test_a_folder_in_the_wrong_format_is_an_obstacle(
    install, tmp_path, engine, folders, stuck, needed
):
    model, device, build = ENGINES[engine]
    install(build)
    for name in folders:
        fill(tmp_path / name)
    obstacle = model(Setup("reader", device, models_dir=tmp_path)).gpu_obstacle()
    assert obstacle.startswith(f"{stuck} can run only on the CPU") and needed in obstacle
    assert f"spillgate pull --to {tmp_path}" in obstacle


def test_a_folder_made_without_a_card_serves_every_pool_offline(hub, install, tmp_path_factory):
    folder, pools = tmp_path_factory.mktemp("models"), []
    for model, build in ((Ocr, ONNX), (Structure, PADDLE)):
        pools += [(model, build, s) for s in model(Setup("reader", "cuda:0")).gpu_setups()]
    install(None)
    copied = CpuReaders(Setup("readers")).weights_to_copy()
    for model, _, setup in pools:
        copied |= model(Setup("reader", "cuda:0", options=setup.options)).weights_to_copy()
    for name, source in copied.items():
        shutil.copytree(source, folder / name)

    def found(model, device, options):
        model = model(Setup("reader", device, options=options, models_dir=folder))
        model.fetch()
        assert model._found.keys() == {*model.options.required(), *model.options.helpers()}
        return model

    hub.answers = False
    for model, build, setup in pools:
        install(build)
        primary = found(model, "cuda:0", setup.options)
        assert primary.gpu_obstacle() is None and primary.gpu_memory_mb == setup.memory_mb
        assert {held.runtime for held in primary._found.values()} <= {*weights.gpu_runtimes()}
        install(None)
        overflow = found(model, "cpu", primary.options_for_overflow())
        assert overflow._found[overflow.options.detector_name].runtime == "onnxruntime"
    assert found(Structure, "cpu", {}).options == Structure(Setup("reader")).options


def test_a_copy_is_never_short_of_a_format_or_a_helper(hub, fetched):
    fetched("cpu", profile="full")
    hub.answers = False
    with pytest.raises(Unavailable, match=f"{DETECTOR} could not be downloaded"):
        Structure(Setup("reader", "cuda:0")).weights_to_copy()
    with pytest.raises(Unavailable, match="PP-Chart2Table could not be downloaded"):
        Structure(Setup("reader", options={"profile": "full", "charts": True})).weights_to_copy()
