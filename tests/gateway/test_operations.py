import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.pictures import grey, infer_body, saved
from tests.server import wait_until


def metrics(server):
    families = text_string_to_metric_families(server.http("/metrics").body.decode())
    return {
        (sample.name.removeprefix("spillgate_"), *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_follow_what_happens(shared):
    before = metrics(shared)
    for params in ({}, {}, {"fail": "on purpose"}):
        shared.http("/v1/infer/echo", infer_body({}, params))
    after = metrics(shared)
    for key, rise in {
        ("jobs_total", "completed", "echo"): 2,
        ("job_errors_total", "INTERNAL_SERVER_ERROR", "echo"): 1,
        ("job_waiting_seconds_count", "echo"): 2,
        ("job_running_seconds_bucket", "+Inf", "echo"): 2,
        ("batch_size_bucket", "1.0", "echo"): 3,
        ("http_requests_total", "/v1/infer/{model}", "200", "gateway"): 2,
        ("http_errors_total", "INTERNAL_SERVER_ERROR", "gateway"): 1,
        ("jobs_overflowed_total", "echo"): 0,
        ("shm_bytes",): 0,
    }.items():
        assert after[key] - before.get(key, 0) == rise, key


def test_one_request_id_runs_from_the_reply_to_the_engines_log(shared):
    request_id = shared.http("/v1/infer/echo", infer_body({}, {"fail": "x"})).headers[
        "X-Request-Id"
    ]

    def loggers():
        return {
            json.loads(line)["process"] for line in shared.log.splitlines() if request_id in line
        }

    wait_until(lambda: loggers() == {"gateway", "echo-cpu-0"})
    assert shared.http("/health", None, {"X-Request-Id": "a b"}).headers["X-Request-Id"] != "a b"


def test_openapi_has_every_route_with_its_fields(shared):
    paths = shared.http("/openapi.json").json()["paths"]
    assert {"/v1/ocr", "/image/{level}", "/tasks/{id}", "/v1/infer/{model}", "/metrics"} < {*paths}
    body = paths["/api/v1/inpaint"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert body["properties"]["hd_strategy_crop_margin"]["default"] == 128
    assert "level" in [parameter["name"] for parameter in paths["/v1/ocr"]["post"]["parameters"]]
    assert all(operation["summary"] for path in paths.values() for operation in path.values())


@pytest.mark.slow
def test_several_gateways_share_the_port_and_the_tasks_and_refuse_to_switch(serve, stage):
    pools = {"cv2": {"engines": 1}, "echo": stage.pool(), "ocr": stage.reader()}
    server = serve(pools, server={"processes": 2}, inpaint={"model": "echo"})

    def served_by():
        gateways = server.http("/v1/stats").json()["gateways"]
        return {name for name, gateway in gateways.items() if gateway["requests"]}

    wait_until(lambda: served_by() == {"gateway", "gateway-2"})
    ids = [server.submit("min", saved(grey(n))) for n in range(8)]
    assert [server.outcome(i)["result"]["text"] for i in ids] == [f"grey {n}" for n in range(8)]
    assert server.http("/api/v1/model", {"name": "cv2"}).status == 409
    assert server.http("/api/v1/model", {"name": "echo"}).status == 200
    assert server.http("/api/v1/server-config").json()["disableModelSwitch"]
