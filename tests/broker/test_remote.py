"""Clients over tcp://, as from another machine."""

from pathlib import Path

import numpy as np
import pytest

from spillgate import Client, Code, SpillgateError
from spillgate.protocol.keys import make_client_key
from spillgate.settings import SettingsError, load_settings
from tests.server import free_port

LARGE = {"x": np.arange(500_000)}


def test_only_the_right_key_is_served_and_tensors_go_in_frames(serve, stage, shared, tmp_path):
    keys, address = tmp_path / "keys", f"tcp://127.0.0.1:{free_port()}"
    for name in ("shop", "revoked"):
        assert shared.cli("keygen", keys, "--client", name).returncode == 0
    assert (keys / "shop.json").stat().st_mode & 0o077 == 0
    (keys / "clients" / "revoked.key").unlink()
    serve({"echo": stage.pool()}, remote={"listen": address, "keys_dir": keys})

    with Client(address, key=keys / "shop.json") as client:
        result = client.infer("echo", LARGE)
        assert np.array_equal(result.tensors["x"], LARGE["x"])
        assert client.stats()["models"]["echo"]["completed"] == 1
    for key in (None, keys / "revoked.json", make_client_key(tmp_path / "other", "stranger")):
        with (
            Client(address, key=key, patience=1) as client,
            pytest.raises(SpillgateError) as raised,
        ):
            client.infer("echo", LARGE)
        assert raised.value.code == Code.BROKER_UNAVAILABLE
        assert "key is missing or wrong" in raised.value.message


def test_it_is_off_by_default_and_needs_keys_beyond_loopback():
    assert load_settings({}).remote.listen is None
    assert load_settings({"SPILLGATE_REMOTE__LISTEN": "tcp://127.0.0.1:5555"}).remote.listen
    for host in ("*", "0.0.0.0"):
        with pytest.raises(SettingsError, match="spillgate keygen"):
            load_settings({"SPILLGATE_REMOTE__LISTEN": f"tcp://{host}:5555"})


def test_a_file_that_is_no_key_is_named():
    with pytest.raises(ValueError, match="not a client's key file"):
        Client("tcp://127.0.0.1:9", key=Path(__file__))
