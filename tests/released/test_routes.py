from tests.released import describe
from tests.released.releases import changed_kinds, recorded


def test_each_route_answers_as_it_did_with_all_its_keys(release, open_server):
    for route, then in recorded(release, "routes.json").items():
        reply = open_server.http(then["sample"], None, None, route.split()[0])
        now = reply.status, reply.headers.get_content_type(), reply.headers["X-Error-Code"]
        assert now == (then["status"], then["type"], then["code"]), route
        if "kinds" in then:
            assert changed_kinds(then["kinds"], describe.kinds(reply.json())) == [], route


def test_each_route_is_described_with_all_its_parameters(release, open_server):
    paths = open_server.http("/openapi.json").json()["paths"]
    for route, then in recorded(release, "routes.json").items():
        if "parameters" in then:
            method, path = route.split()
            now = [p["name"] for p in paths[path][method.lower()].get("parameters", ())]
            assert set(then["parameters"]) <= set(now), route
