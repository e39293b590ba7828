import sqlite3
import time
from contextlib import closing

import pytest

from tests.released.releases import RELEASES
from tests.released.stacks import server_for


def upgraded(data, folder):
    """Today's server, on the settings and the task database that a release left."""
    server = server_for(data, folder)
    server.state.mkdir(0o700)
    with closing(sqlite3.connect(server.state / "tasks.db")) as db, db:
        db.executescript((data / "tasks.sql").read_text())
        # This machine's clock may be behind the one that granted the leases.
        db.execute("UPDATE spillgate_tasks SET lease_until = min(lease_until, ?)", [time.time()])
    return server


@pytest.fixture(scope="package", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="package")
def open_server(release, tmp_path_factory):
    with upgraded(release / "open", tmp_path_factory.mktemp("open")) as server:
        yield server


@pytest.fixture(scope="package")
def keyed_server(release, tmp_path_factory):
    with upgraded(release / "keyed", tmp_path_factory.mktemp("keyed")) as server:
        yield server
