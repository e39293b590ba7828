"""The pages' examples, cut from the pages and run on real stacks."""

import fcntl
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgpack
import numpy as np
import pytest
from PIL import Image

from engines.ocr import Ocr
from spillgate import SpillgateError
from spillgate.protocol.keys import make_client_key
from spillgate.settings import load_settings
from tests.docs.pages import blocks
from tests.scripted import Stage
from tests.server import ROOT, Server, free_port, wait_until


def write_scan(folder):
    first, *rest = (Image.new("P", (64, 64), (grey,) * 3) for grey in (10, 20, 30))
    first.save(folder / "scan.pdf", save_all=True, append_images=rest)


@pytest.fixture(scope="module")
def documented(tmp_path_factory):
    """A stack with all that the pages' examples call. Its `ocr` is the scripted one."""
    folder = tmp_path_factory.mktemp("documented")
    stage = Stage(folder)
    pools = {"cv2": {"engines": 1}, "ocr": stage.reader(), "pdf": {"engines": 1}}
    remote = {"listen": f"tcp://127.0.0.1:{free_port()}", "keys_dir": folder / "keys"}
    make_client_key(remote["keys_dir"], "laptop")
    write_scan(folder)
    with Server(folder, {"models": list(pools), "pools": pools, "remote": remote}) as server:
        server.stage, server.remote = stage, remote
        yield server


@pytest.fixture
def run(monkeypatch):
    """Runs Python where `Client()` finds the given server, and returns its variables."""

    def run(server, code):
        monkeypatch.setenv("SPILLGATE_STATE_DIR", str(server.state))
        monkeypatch.chdir(server.folder)
        variables = {"__name__": "example"}
        exec(code, variables)
        return variables

    return run


def printed_as_promised(code, output):
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", code, re.MULTILINE)
    return promised and set(promised) <= set(output.splitlines())


def test_the_example_model_runs_as_its_page_tells(tmp_path, run, capsys):
    page = "adding-a-model.md"
    (model, caller), (entry, _), (command,) = (blocks(page, k) for k in ("python", "toml", "sh"))
    assert (ROOT / "examples/deskew.py").read_text().endswith(model)
    assert (ROOT / "examples/spillgate.toml").read_text() == entry
    program, verb, *flags = shlex.split(command)
    assert (program, verb) == ("spillgate", "up")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")

    with Server(tmp_path, flags=flags, env={"SPILLGATE_SCHEDULER__CORES": "1"}) as server:
        made = run(server, caller)
        assert printed_as_promised(caller, capsys.readouterr().out)
        with server.client() as client:
            level = made["result"].tensors
            assert client.infer("deskew", level).data == {"degrees": 0}
            with pytest.raises(SpillgateError, match=r"max_degrees.*INVALID_REQUEST"):
                client.infer("deskew", level, {"max_degrees": 90})


def test_a_built_in_class_under_another_name_reads_only_when_named(tmp_path):
    _, content = blocks("adding-a-model.md", "toml")
    (file := tmp_path / "spillgate.toml").write_text(content)
    settings = load_settings({"SPILLGATE_CONFIG": str(file)})
    assert settings.expected.readers_at("min") == ["ocr", "structure", "korean"]
    assert settings.expected.reader("min", "korean") == "korean"
    Ocr.Options.model_validate(settings.pool("korean").options)


def test_the_python_api_page(documented, run, capsys):
    code = "\n".join(blocks("python-api.md", "python"))
    run(documented, code)
    assert printed_as_promised(code, capsys.readouterr().out)


def test_the_client_page(documented, run, capsys):
    documented.stage.open("pages")
    code = "\n".join(blocks("client.md", "python"))
    code = code.replace("tcp://gpu-host:5555", documented.remote["listen"])
    code = code.replace("laptop.json", str(documented.remote["keys_dir"] / "laptop.json"))
    made = run(documented, code)

    output = capsys.readouterr().out
    assert printed_as_promised(code, output)
    assert made["text"] == "grey 10\n\ngrey 20\n\ngrey 30"
    assert {"1 grey 10", "2 grey 20", "3 grey 30"} <= set(output.splitlines())
    assert made["image"].min() == 0 and made["clean"].min() > 190
    assert made["result"].tensors["image"].min() > 190
    assert [page["text"] for page in (made["page"], *made["pages"])] == ["grey 200"] * 3
    assert [fill.tensors["image"].min() > 190 for fill in made["fills"]] == [True, False]
    assert np.array_equal(made["remote"], made["clean"])


def test_the_http_pages_tensors(documented, run):
    (code,) = blocks("http-api.md", "python")
    filled = run(documented, code.replace("http://127.0.0.1:8080", documented.url))["filled"]
    assert (filled["dtype"], filled["shape"], len(filled["data"])) == ("uint8", [2, 2, 3], 12)


@pytest.fixture
def shell(documented, tmp_path):
    """Runs one of the HTTP page's shell examples, beside the files that they name."""
    photo, mask = np.full((64, 64, 3), 90, np.uint8), np.zeros((64, 64), np.uint8)
    photo[24:32, 24:32], mask[16:48, 16:48] = 0, 255
    Image.fromarray(photo).save(tmp_path / "photo.jpg", quality=100)
    Image.fromarray(mask).save(tmp_path / "mask.png")
    write_scan(tmp_path)

    def shell(route, *programs):
        if missing := [name for name in ("curl", *programs) if not shutil.which(name)]:
            pytest.skip(f"{missing[0]} is not installed")
        (script,) = (code for code in blocks("http-api.md", "sh") if route in code)
        script = script.replace("http://127.0.0.1:8080", documented.url)
        command, env = ["bash", "-eo", "pipefail", "-c", script], os.environ | {"no_proxy": "*"}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    return shell


def test_inpainting_with_curl(shell, tmp_path):
    shell("/api/v1/inpaint")
    with Image.open(tmp_path / "clean.jpg") as clean:
        assert clean.format == "JPEG" and np.asarray(clean).min() > 80


def test_reading_with_curl(shell):
    *text, document = shell("/v1/ocr").splitlines()
    assert text == ["grey 10", "", "grey 20"]
    assert json.loads(document)["text"] == "grey 90"


def test_a_task_with_curl(shell):
    task = json.loads(shell("/image/min", "jq"))
    assert (task["status"], task["result"]["text"]) == ("completed", "grey 20\n\ngrey 30")


def test_the_settings_pages_file(tmp_path):
    (content,) = blocks("settings.md", "toml")
    (file := tmp_path / "spillgate.toml").write_text(content)
    settings = load_settings({"SPILLGATE_CONFIG": str(file)})
    assert settings.enabled == ["lama", "ocr", "pdf"]
    assert settings.pool("lama").overflow.idle_unload == 600


def test_the_protocol_pages_client_needs_only_pyzmq_and_msgpack(documented):
    (code,) = blocks("protocol.md", "python")
    imported = set(re.findall(r"^ *(?:import|from) (\w+)", code, re.MULTILINE))
    assert imported - sys.stdlib_module_names == {"zmq", "msgpack"}
    output = subprocess.check_output([sys.executable, "-c", code, documented.state], text=True)
    described, _, darkest = output.partition(" darkest: ")
    assert described == "uint8 [64, 64, 3]" and int(darkest) > 190


@pytest.fixture
def connection(documented, run):
    client = run(documented, *blocks("protocol.md", "python"))
    connection = client["Connection"](client["address_of"](documented.state))
    yield connection
    connection.socket.close()


def test_that_client_reports_an_error(connection):
    with pytest.raises(RuntimeError, match="UNKNOWN_MODEL"):
        connection.infer("nothing", {})


def test_shared_memory_by_the_protocol_pages_steps(connection):
    def receive(kind):
        while connection.socket.poll(10_000):
            message = msgpack.unpackb(connection.socket.recv_multipart()[0])
            if message["type"] != "heartbeat" or kind == "heartbeat":
                assert message["type"] == kind, message
                return message
        raise TimeoutError

    connection.send("ping")
    heartbeat = receive("heartbeat")
    folder = Path(heartbeat["segments"], "reader1")

    def claim():
        folder.mkdir(0o2770)
        try:
            lock = os.open(folder, os.O_RDONLY)
        except FileNotFoundError:
            return None
        fcntl.flock(lock, fcntl.LOCK_EX)
        return lock if folder.exists() else os.close(lock)

    lock = wait_until(claim)
    pixels = os.urandom(256 * 256 * 3)
    (folder / "in.0").write_bytes(pixels)
    tensors = {
        "image": {"dtype": "uint8", "shape": [256, 256, 3], "segment": "reader1/in.0"},
        "mask": {"dtype": "uint8", "shape": [256, 256], "frame": 0},
    }
    fields = {"job": 7, "model": "cv2", "epoch": heartbeat["epoch"], "owner": "reader1"}
    connection.send("submit", [bytes(256 * 256)], tensors=tensors, **fields)
    segment = receive("done")["tensors"]["image"]["segment"]
    assert segment.startswith("reader1/7.")
    assert (folder.parent / segment).read_bytes() == pixels
    os.close(lock)
    wait_until(lambda: not folder.exists())


def test_that_client_outlasts_the_broker(documented, connection):
    (documented.folder / "gate-pages").unlink(missing_ok=True)
    inputs = {"image": ("uint8", [1, 1, 3], bytes([201] * 3))}
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(connection.infer, "ocr", inputs)
        try:
            wait_until(lambda: "201" in documented.stage.tags("start"))
            os.kill(documented.pid_of("broker"), signal.SIGKILL)
            wait_until(lambda: documented.stage.tags("start").count("201") == 2)
        finally:
            documented.stage.open("pages")
        assert reading.result()[1]["text"] == "grey 201"
