"""Starting and stopping, as an operator does."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import msgpack
import numpy as np
import psutil
import pytest
import zmq

from spillgate import Client
from spillgate.host.instance import Instance
from tests.pictures import infer_body
from tests.server import ROOT, Endpoint, alive, clean_environment, free_port, wait_until

pytestmark = pytest.mark.slow

BIN = Path(sys.executable).parent


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process_socket_or_segment(serve, stage, number):
    server = serve({"echo": stage.pool()})
    with server.client() as client:
        client.infer("echo", {"x": np.ones(100_000)})
        wait_until(lambda: f"Spillgate is ready at {server.url}" in server.log)
        processes = server.processes()
        assert server.stop(number) == 0
    assert not any(map(alive, processes))
    assert not server.instance.runtime.exists()
    assert not server.answers("/health")


def test_nothing_outlives_a_killed_up(serve, stage):
    server = serve({"echo": stage.pool()})
    processes = server.processes()
    server.stop(signal.SIGKILL)
    wait_until(lambda: not any(map(alive, processes)))
    assert [*server.instance.runtime.rglob("*.sock")] == []
    for folder in (server.instance.runtime, server.instance.control):
        shutil.rmtree(folder, ignore_errors=True)


def test_supervisord_conf_works_as_it_stands(tmp_path):
    shutil.copy(ROOT / "supervisord.conf", tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    endpoint = Endpoint()
    endpoint.port = free_port()
    env = clean_environment() | {
        "PATH": "/usr/bin:/bin",
        "XDG_STATE_HOME": str(tmp_path / "xdg"),
        "SPILLGATE_MODELS": "cv2",
        "SPILLGATE_SERVER__PORT": str(endpoint.port),
    }
    state = tmp_path / "xdg" / "spillgate"

    def ctl(*words):
        command = [BIN / "supervisorctl", *words]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    command = [BIN / "supervisord", "-c", "supervisord.conf"]
    with psutil.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL) as supervisord:
        try:
            wait_until(lambda: endpoint.answers("/ready"), 60)
            status = ctl("status")
            assert all(name in status for name in ("broker", "gateway", "launcher", "cv2-cpu-0"))
            with Client(state_dir=state) as client:
                before = client.stats()
                assert "started" in ctl("restart", "broker")
                wait_until(lambda: endpoint.answers("/ready"))
                after = client.stats()
            assert after["broker"]["pid"] != before["broker"]["pid"]
            assert [e["pid"] for e in after["engines"]] == [e["pid"] for e in before["engines"]]
            default = "import spillgate; print(list(spillgate.Client().stats()['models']))"
            found = subprocess.check_output([sys.executable, "-c", default], env=env, text=True)
            assert found == "['cv2']\n"
            children = supervisord.children(recursive=True)
        finally:
            supervisord.terminate()
    assert not any(map(alive, children))
    assert not Instance(state).runtime.exists()
    assert not (tmp_path / ".supervisor.sock").exists()


def test_a_state_folder_may_have_any_name(serve, stage, tmp_path):
    state = tmp_path / ("a long name; with 100% 'odd' #signs 状态 " * 3)
    server = serve({"echo": stage.pool()}, flags=["--state-dir", state])
    assert server.http("/v1/infer/echo", infer_body({})).status == 200
    assert "RUNNING" in server.cli("ctl", "--state-dir", state, "status").stdout


def test_ready_waits_for_every_eager_engine_and_health_always_answers(serve, stage):
    server = serve({"slow": stage.pool({"load_gate": "load"}), "quick": stage.pool()}, wait=False)
    wait_until(lambda: server.answers("/health"))
    wait_until(lambda: server.http("/health").json()["status"] == "healthy")
    assert server.http("/ready").status == 503
    assert server.http("/v1/infer/quick", infer_body({})).status == 200
    stage.open("load")
    assert server.http("/v1/infer/slow", infer_body({})).status == 200
    wait_until(lambda: server.answers("/ready"))


def test_a_model_that_cannot_load_says_why_and_stops_nothing_else(serve, stage):
    causes = {
        "faulty": (stage.pool({"load_fault": "it is broken"}), "it is broken. Try the remedy."),
        "dying": (stage.pool({"load_fault": "die"}), "died 3 times in a row"),
        "mistyped": (stage.pool({"slowdwn": 2}), "slowdwn: unknown key"),
        "missing": ({"class": "no.such:Model"}, "No module named 'no'"),
        "elsewhere": (stage.pool(python="/no/python"), "/no/python"),
    }
    server = serve({"echo": stage.pool()} | {name: pool for name, (pool, _) in causes.items()})
    health = server.http("/health").json()
    wait_until(lambda: "Spillgate is ready" in server.log)
    for name, (_, cause) in causes.items():
        reply = server.http(f"/v1/infer/{name}", infer_body({}))
        assert reply.status == 503 and cause in reply.json()["error"]["message"]
        assert cause in health["models"][name]["problem"]
        assert f"{name}: {health['models'][name]['problem']}" in server.log
    assert server.http("/v1/infer/echo", infer_body({})).status == 200


def test_a_second_start_on_a_live_state_folder_is_refused(shared):
    second = shared.cli("up", "--port", free_port())
    assert second.returncode == 1 and "already running" in second.stderr
    assert shared.http("/v1/infer/echo", infer_body({})).status == 200


def test_a_port_in_use_and_a_bad_flag_are_named(shared, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = shared.cli("up", "--state-dir", tmp_path, "--port", taken.getsockname()[1])
    assert refused.returncode == 1 and "Address already in use" in refused.stderr
    refused = shared.cli("up", "--models", "lamma")
    assert refused.returncode == 2 and "unknown model 'lamma'" in refused.stderr


def test_the_stats_socket_answers_any_request(shared):
    with zmq.Context.instance().socket(zmq.REQ) as request:
        request.connect(shared.instance.address("stats"))
        request.send(b"")
        stats = msgpack.unpackb(request.recv())
    assert stats["broker"]["pid"] == shared.pid_of("broker")
    assert stats["engines"] == shared.http("/v1/stats").json()["engines"]
    assert os.stat(shared.instance.runtime).st_mode & 0o077 == 0
