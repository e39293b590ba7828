import pytest

from shm import Owner, Store


@pytest.fixture
def store(tmp_path):
    (tmp_path / "segments").mkdir()
    return Store(tmp_path / "segments")


@pytest.fixture
def owner(store):
    owner = Owner(store)
    yield owner
    owner.close()
