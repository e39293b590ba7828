"""`lang` on its way from each kind of caller to the model."""

import pytest

from gateway.tasks.runner import route_of
from spillgate import Code, SpillgateError
from spillgate.catalog import DECLARED, Catalog, Declaration
from spillgate.languages import ALIASES, FAMILY, language_code
from spillgate.operations.read_options import ReadOptions
from tests.pages import draw_lines
from tests.pictures import document, form, grey, saved

PICTURE = saved(grey(7))


def asked(reading):
    return [page["asked"].get("lang") for page in reading["pages"]]


@pytest.mark.parametrize(
    ("given", "code"),
    [
        *[("ru", "ru"), (" RU", "ru"), ("korean", "korean"), ("ko-KR", "korean"), ("ja", "japan")],
        *[("zh-CN", "ch"), ("zh_TW", "chinese_cht"), ("zh-Hant-HK", "chinese_cht")],
        *[("pt-BR", "pt"), ("es-419", "es"), ("sr-Latn", "rs_latin"), ("rs_latin", "rs_latin")],
    ],
)
def test_iso_codes_become_paddleocrs(given, code):
    assert language_code(given) == code
    assert set(ALIASES.values()) <= FAMILY.keys()


@pytest.mark.parametrize("given", ["klingon", "uz-Cyrl", "ru,en", "../ru", "\ud800" * 9000, 7])
def test_an_unknown_code_is_refused_with_the_known_ones(given):
    with pytest.raises(ValueError, match=r"unknown language .* korean, .* ru, ") as raised:
        language_code(given)
    assert len(str(raised.value).encode()) < 1000


async def test_it_reaches_the_model_from_every_caller_and_only_when_given(shared):
    file = document([1, 2], "TIFF")
    assert asked(shared.http("/v1/ocr?lang=ko", file).json()) == ["korean"] * 2
    for query in ("", "?lang="):
        assert "lang" not in shared.http(f"/v1/ocr{query}", PICTURE).json()["pages"][0]["asked"]
    for path, *body in [("min?lang=ko", PICTURE), ("min", *form(PICTURE, lang="ko"))]:
        assert asked(shared.outcome(shared.submit(path, *body))["result"]) == ["korean"]
    assert asked(shared.outcome(shared.submit("min?language=en", PICTURE))["result"]) == [None]
    with shared.client() as client:
        assert asked(client.read(PICTURE, lang="ko")) == ["korean"]
    async with shared.async_client() as client:
        assert asked(await client.read(PICTURE, lang="ko")) == ["korean"]


def test_every_caller_is_told_of_an_unknown_code_at_once(shared):
    for path, status in [("/v1/ocr", 400), ("/image/min", 422)]:
        reply = shared.http(f"{path}?lang=klingon", PICTURE)
        assert reply.status == status and b"'klingon'; the codes are" in reply.body
    with shared.client() as client, pytest.raises(SpillgateError, match="the codes are") as raised:
        client.read(PICTURE, lang="klingon")
    assert raised.value.code == Code.INVALID_REQUEST


def test_a_task_in_another_language_is_another_task(shared):
    key = {"Idempotency-Key": "languages"}
    first = shared.submit("min?lang=ko", PICTURE, key)
    assert shared.submit("min?lang=korean", PICTURE, key) == first
    assert shared.http("/image/min?lang=ru", PICTURE, key).status == 409
    assert "lang" not in ReadOptions().identity()
    shared.outcome(first)


def test_it_goes_to_a_reader_that_takes_it():
    russian = ReadOptions("middle", lang="ru")
    assert ReadOptions("middle").choose(Catalog(DECLARED)) == "deepseek-ocr"
    assert russian.choose(Catalog(DECLARED)) == "structure"
    assert route_of(russian, "structure") == "model:structure"


@pytest.mark.parametrize(
    "declared",
    [
        DECLARED["deepseek-ocr"],
        Declaration(parameters=("level", "language")),
        Declaration("read", ("min",), other_parameters=True),
    ],
)
def test_a_reader_that_would_ignore_it_is_not_asked(declared):
    catalog = Catalog({"own": declared})
    assert ReadOptions(model="own").choose(catalog) == "own"
    with pytest.raises(SpillgateError, match=r"own takes no lang.* the model ocr") as raised:
        ReadOptions(model="own", lang="ru").choose(catalog)
    assert raised.value.code == Code.INVALID_REQUEST


def test_a_language_without_weights_fails_its_request_and_nothing_else(real):
    picture, name = saved(draw_lines(["Water finds its level"])), "eslav_PP-OCRv5_mobile_rec"
    for level in ("min", "middle"):
        reply = real.http(f"/v1/ocr?lang=ru&level={level}", picture)
        assert reply.status == 400 and name in reply.json()["error"]["message"]
    task = real.outcome(real.submit("min?lang=ru", picture))
    assert (task["error_code"], task["attempts"]) == (Code.INVALID_REQUEST, 1)
    assert name in task["error"] and "spillgate pull" in task["error"]
    assert real.http("/v1/ocr?lang=de", picture).json()["text"] == "Water finds its level"
