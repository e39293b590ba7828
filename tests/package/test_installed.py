"""The package, installed without extras and far from the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.pictures import boxes, inpaint_body, photo, pixels
from tests.server import ROOT, Server

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CLIENT = """
import importlib.metadata, importlib.util, sys, numpy, spillgate
with spillgate.Client(state_dir=sys.argv[1]) as client:
    image, mask = numpy.full((400, 400, 3), 9, "uint8"), numpy.eye(400, dtype="uint8")
    print(client.inpaint(image, mask).shape)
print([name for name in ("torch", "paddle", "onnxruntime") if importlib.util.find_spec(name)])
files = importlib.metadata.files("spillgate")
print(sum(file.name == "py.typed" for file in files), any(file.name == "LICENSE" for file in files))
"""


def run(*words, cwd=None):
    return subprocess.check_output([*map(str, words)], cwd=cwd, text=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes count."""
    folder = tmp_path_factory.mktemp("repository")
    ignore = shutil.ignore_patterns(".*", "__pycache__", "spillgate.toml")
    shutil.copytree(ROOT, folder, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test", "commit", "-qm", "All", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin" / "python"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_base_install_serves(source, repository, python, tmp_path):
    pip = [python, "-m", "pip", "-qq"]
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{repository.as_uri()}"
    run(*pip, "uninstall", "--yes", "spillgate")
    run(*pip, "install", package)

    server = Server(tmp_path / "server")
    server.command[:3] = [str(python.with_name("spillgate"))]
    with server:
        image = photo(320, 200)
        reply = server.http("/api/v1/inpaint", inpaint_body(image, boxes(320, 200, (9, 9, 50, 50))))
        assert (reply.status, reply.headers["X-Model"]) == (200, "cv2")
        assert (pixels(reply.body) != image).any()
        health = server.http("/health").json()
        assert "pip install '.[ocr]'" in health["models"]["ocr"]["problem"]
        assert b"<title>" in server.http("/", headers={"Accept": "text/html"}).body
        assert server.answers("/static/swagger/swagger-ui-bundle.js")
        assert server.http("/tasks/none").status == 404  # so the migrations have run
        answer = run(python, "-P", "-c", CLIENT, server.state, cwd=tmp_path)
        assert answer.splitlines() == ["(400, 400, 3)", "[]", "5 True"]
