import base64

import pytest

from tests.released.releases import changes, recorded
from tests.released.stacks import greys_read, picture

FINISHED = ("completed", "failed")


@pytest.fixture(params=["open", "keyed"])
def stack(request, release):
    """A server, and the tasks that its database came with."""
    server = request.getfixturevalue(f"{request.param}_server")
    return server, recorded(release, f"{request.param}/tasks.json")


def test_a_finished_task_polls_to_the_same_reply(stack):
    server, tasks = stack
    finished = {name: task for name, task in tasks.items() if task["status"] in FINISHED}
    assert finished
    for name, task in finished.items():
        reply = server.http(f"/tasks/{task['id']}", None, task["headers"])
        assert (reply.status, reply.json()) == (200, task["reply"]), name


def test_an_unfinished_task_ends_as_the_release_would_have_ended_it(stack):
    server, tasks = stack
    unfinished = {name: task for name, task in tasks.items() if task["status"] not in FINISHED}
    assert unfinished
    for name, task in unfinished.items():
        reply = server.outcome(task["id"], task["headers"])
        assert changes(task["reply"] | {"completed_at": reply["completed_at"]}, reply) == [], name


def test_saved_pages_are_not_read_again(release, open_server):
    tasks = [task for task in recorded(release, "open/tasks.json").values() if "saved" in task]
    assert tasks
    for task in tasks:
        pages = open_server.outcome(task["id"])["result"]["pages"]
        greys = [int(page["text"].split()[-1]) for page in pages]
        assert [grey for grey in greys if grey not in greys_read(open_server)] == task["saved"]


def test_an_idempotency_key_still_finds_its_task(stack):
    server, tasks = stack
    keyed = {name: task for name, task in tasks.items() if "body" in task}
    assert keyed
    for name, task in keyed.items():
        again = server.http(task["path"], base64.b64decode(task["body"]), task["headers"])
        assert (again.status, again.json().get("task_id")) == (200, task["id"]), name
        assert server.http(task["path"], picture(50), task["headers"]).status == 409, name


def test_a_task_is_seen_only_with_its_own_key(release, keyed_server):
    first, second = {"X-API-Key": "first-key"}, {"X-API-Key": "second-key"}
    for name, task in recorded(release, "keyed/tasks.json").items():
        own, other = (first, second) if "X-API-Key" in task["headers"] else (second, first)
        path = f"/tasks/{task['id']}"
        statuses = [keyed_server.http(path, None, key).status for key in (own, other, None)]
        assert statuses == [200, 404, 401], name
        assert keyed_server.http(path, None, other, "DELETE").status == 404, name
