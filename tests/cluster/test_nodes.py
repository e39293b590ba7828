"""Real nginx in front of two nodes, with real PostgreSQL behind them."""

import json
import shutil
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import psycopg
import pytest

from spillgate import Client, SpillgateError
from spillgate.protocol.keys import make_client_key
from tests.pictures import boxes, document, grey, inpaint_body, photo, pixels, saved
from tests.postgres import Postgres
from tests.scripted import Stage
from tests.server import ROOT, Endpoint, Server, free_port, wait_until

pytestmark = pytest.mark.slow

IMAGE, MASK = photo(640, 480), boxes(640, 480, (100, 100, 120, 40))
FILLED = cv2.inpaint(IMAGE, MASK, 4, cv2.INPAINT_NS)
PAGE = (1000, 1000)


def start_nginx(folder, port, nodes):
    site = (ROOT / "deploy" / "nginx.conf").read_text()
    for shipped, ours in zip((8080, 8081, 8082), (port, *(n.port for n in nodes)), strict=True):
        site = site.replace(f"127.0.0.1:{shipped} ", f"127.0.0.1:{ours} ")
        site = site.replace(f"127.0.0.1:{shipped};", f"127.0.0.1:{ours};")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; pid {folder}/pid; events {{}} http {{ access_log off; {paths}\n{site} }}"
    )
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert nginx, "this suite needs nginx: apt-get install nginx-light"
    return subprocess.Popen([nginx, "-e", folder / "log", "-c", folder / "nginx.conf"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    stages = [Stage(tmp_path_factory.mktemp("node")) for _ in range(2)]
    front, keys, broker = Endpoint(), stages[0].folder / "keys", f"tcp://127.0.0.1:{free_port()}"
    front.port = free_port()
    make_client_key(keys, "shop")
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # nginx's workers are not root
        tasks = {"database_url": postgres.new_database(), "lease_seconds": 3}
        nodes = []
        for stage in stages:
            pools = {"cv2": {"engines": 1}, "ocr": stage.reader({"page_seconds": 0.1})}
            pools["pdf"] = {"engines": 1}  # so that pages come to the reader in order
            if nodes:
                pools["structure"] = stage.reader()
            settings = {"models": list(pools), "pools": pools, "tasks": tasks}
            settings["access"] = {"proxies": ["127.0.0.1"]}
            if not nodes:
                settings["remote"] = {"listen": broker, "keys_dir": keys}
            nodes.append(Server(stage.folder, settings).launch())
        nginx = start_nginx(Path(folder), front.port, nodes)
        try:
            wait_until(lambda: all(each.answers("/ready") for each in (*nodes, front)), 120)
            yield SimpleNamespace(**locals())
        finally:
            nginx.terminate()
            nginx.wait()
            for node in nodes:
                node.discard()


def texts(server, ids):
    return [server.outcome(task_id)["result"]["text"] for task_id in ids]


def test_a_task_submitted_to_one_node_is_read_from_the_other_and_both_take_work(cluster):
    first, second = cluster.nodes
    ids = [first.submit("min", saved(grey(n, PAGE))) for n in range(20, 50)]
    assert texts(second, ids) == [f"grey {n}" for n in range(20, 50)]
    started = [stage.tags("start") for stage in cluster.stages]
    assert all(started) and sorted(started[0] + started[1]) == [str(n) for n in range(20, 50)]


def test_a_node_claims_only_what_its_models_can_do(cluster):
    first = cluster.nodes[0]
    result = first.outcome(first.submit("middle", saved(grey(5))))["result"]
    assert result["pages"][0]["model"] == "structure"


def test_a_cancel_on_one_node_stops_the_work_on_the_other(cluster):
    task_id = cluster.nodes[0].submit("middle", saved(grey(230)))
    wait_until(lambda: "230" in cluster.stages[1].tags("start"))
    assert cluster.nodes[0].http(f"/tasks/{task_id}", method="DELETE").json()["status"] == "failed"
    wait_until(lambda: "230" in cluster.stages[1].tags("stop"))


def test_nginx_streams_pages_and_passes_a_disconnect_on(cluster):
    caller = cluster.front.send("/v1/ocr", document([1, 231]), {"Accept": "application/x-ndjson"})
    reply = caller.getresponse()
    assert json.loads(reply.readline())["text"] == "grey 1"
    wait_until(lambda: any("231" in stage.tags("start") for stage in cluster.stages))
    reply.close()
    caller.close()
    wait_until(lambda: any("231" in stage.tags("stop") for stage in cluster.stages))


def test_nginx_takes_a_large_body_and_keeps_a_clients_idempotency_key(cluster):
    large = saved(grey(9, (3000, 2000)), "BMP")
    ids = {cluster.front.submit("min", large, {"Idempotency-Key": "same"}) for _ in range(3)}
    assert texts(cluster.front, ids) == ["grey 9"]


def test_with_several_nodes_the_inpainting_model_cannot_be_switched(cluster):
    assert cluster.front.http("/api/v1/server-config").json()["disableModelSwitch"]


def test_with_a_node_killed_every_task_completes_once_and_no_caller_sees_an_error(cluster):
    def stored():
        with psycopg.connect(cluster.tasks["database_url"]) as database:
            return database.execute("SELECT count(*) FROM spillgate_tasks").fetchone()[0]

    def inpaint_until_told():
        served = 0
        while not done.is_set():
            reply = front.http("/api/v1/inpaint", body)
            assert reply.status == 200 and np.array_equal(pixels(reply.body), FILLED)
            served += 1
        return served

    front, victim, done, before = cluster.front, cluster.nodes[0], threading.Event(), stored()
    body, greys = inpaint_body(IMAGE, MASK), range(100, 200)
    with ThreadPoolExecutor(3) as inpainters, ThreadPoolExecutor(4) as submitters:
        streams = [inpainters.submit(inpaint_until_told) for _ in range(3)]
        try:
            submitted = submitters.map(lambda n: front.submit("min", saved(grey(n, PAGE))), greys)
            wait_until(lambda: sum(int(t) in greys for t in cluster.stages[0].tags("start")) >= 3)
            victim.kill()
            ids = list(submitted)
            assert texts(front, ids) == [f"grey {n}" for n in greys]
        finally:
            done.set()
        assert all(stream.result() for stream in streams)
    assert stored() == before + 100
    assert max(front.outcome(task_id)["attempts"] for task_id in ids) == 2
    victim.start()


def test_a_postgresql_crash_loses_no_acknowledged_task(cluster):
    front = cluster.front
    ids = [front.submit("min", saved(grey(n, PAGE))) for n in range(50, 90)]
    cluster.postgres.stop()
    try:
        refused = front.http("/image/min", saved(grey(1)))
        assert refused.status == 503
        assert cluster.nodes[0].http("/image/min", saved(grey(1))).headers["Retry-After"]
        assert front.http("/api/v1/inpaint", inpaint_body(IMAGE, MASK)).status == 200
        assert front.http("/v1/ocr", saved(grey(1))).json()["text"] == "grey 1"
    finally:
        cluster.postgres.start()
    assert texts(front, ids) == [f"grey {n}" for n in range(50, 90)]


def test_a_client_over_tcp_needs_the_right_key(cluster, tmp_path):
    with Client(cluster.broker, key=cluster.keys / "shop.json") as client:
        assert np.array_equal(client.inpaint(IMAGE, MASK), FILLED)
    wrong = make_client_key(tmp_path, "stranger")
    with Client(cluster.broker, key=wrong) as client, pytest.raises(SpillgateError, match="key"):
        client.inpaint(IMAGE, MASK)
