"""Where LaMa's weights come from, and what serves without them."""

import hashlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from engines.download import DownloadError, download
from tests.pictures import boxes, inpaint_body, photo
from tests.server import receive, wait_until

pytestmark = pytest.mark.slow

BODY = inpaint_body(photo(64, 48), boxes(64, 48, (9, 9, 9, 9)))
CONTENT = os.urandom(3_000_000)


def test_many_at_once_download_once(files, tmp_path):
    url, md5 = files.url(CONTENT), hashlib.md5(CONTENT).hexdigest()
    with ThreadPoolExecutor(6) as threads:
        paths = [*threads.map(lambda _: download(url, tmp_path / "w", md5), range(6))]
    assert files.requests.count(urlsplit(url).path) == 1
    assert all(path.read_bytes() == CONTENT for path in paths)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "404"), (lambda h: h.begin(200, Content_Length=9), "0 of 9 bytes"), (b"other", "MD5")],
)
def test_a_failed_download_is_named_and_leaves_nothing(files, tmp_path, content, cause):
    with pytest.raises(DownloadError, match=cause):
        download(files.url(content), tmp_path / "w", "0" * 32)
    assert {file.name for file in tmp_path.iterdir()} <= {"w.lock"}


@pytest.fixture
def without_weights(serve, tmp_path):
    """A default stack whose `lama` must download, and whose readers are left out of the way."""

    def start(url, md5="0" * 32, **settings):
        pools = {"lama": {"engines": 1, "options": {"url": url, "md5": md5}}, "cv2": {"engines": 1}}
        pools |= {name: {"python": "/bin/false"} for name in ("ocr", "structure", "pdf")}
        settings = {"models": None, "cache_dir": tmp_path / "cache", **settings}
        return serve(pools, env={"TORCH_HOME": str(tmp_path)}, **settings)

    return start


def test_cv2_stands_in_where_nothing_can_be_downloaded_and_says_so(without_weights, files):
    server = without_weights(files.url(None))
    assert server.http("/api/v1/inpaint", BODY).headers["X-Model"] == "cv2"
    inpaint = server.http("/health").json()["inpaint"]
    assert inpaint["model"] == "cv2" and "404" in inpaint["stand_in"]
    wait_until(lambda: "Spillgate is ready" in server.log)
    assert "\ncv2 serves /api/v1/inpaint" in server.log
    assert server.http("/api/v1/model", {"name": "lama"}).status == 503


@pytest.mark.parametrize("choice", [{"inpaint": {"model": "lama"}}, {"models": ["lama", "cv2"]}])
def test_cv2_does_not_stand_in_for_a_model_that_was_chosen(without_weights, files, choice):
    reply = without_weights(files.url(None), **choice).http("/api/v1/inpaint", BODY)
    assert reply.status == 503 and "404" in reply.json()["detail"]


def test_nor_for_one_that_is_downloading_loading_or_has_crashed(without_weights, files, models_dir):
    weights, release = (models_dir / "big-lama.pt").read_bytes(), threading.Event()

    def slowly(handler):
        release.wait(60)
        handler.begin(200, Content_Length=len(weights))
        handler.wfile.write(weights)

    url = files.url(slowly)
    server = without_weights(url, hashlib.md5(weights).hexdigest(), wait=False)
    wait_until(lambda: server.answers("/health") and server.model("cv2")["state"] == "ready")
    early = server.send("/api/v1/inpaint", BODY)
    release.set()
    assert receive(early).headers["X-Model"] == "lama"
    os.kill(server.engines("lama")[0]["pid"], signal.SIGKILL)
    assert server.http("/api/v1/inpaint", BODY).headers["X-Model"] == "lama"
    assert files.requests.count(urlsplit(url).path) == 1 and "downloading" in server.log
