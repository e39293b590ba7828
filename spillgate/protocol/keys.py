"""CURVE keys, for clients on other machines."""

import json
import os
from pathlib import Path
from typing import NamedTuple

import zmq


class Keys(NamedTuple):
    """All that a client needs. Its file holds these three as JSON."""

    public: bytes
    secret: bytes
    server: bytes


def read_keys(file: str | os.PathLike[str] | None) -> Keys | None:
    if file is None:
        return None
    try:
        fields = json.loads(Path(file).read_bytes())
        keys = Keys(*(fields[name].encode() for name in Keys._fields))
        if all(len(key) == 40 for key in keys):
            return keys
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise ValueError(f"{file} is not a client's key file from `spillgate keygen`")


def make_client_key(keys_dir: Path, name: str) -> Path:
    """Admit a new client, and return the file to give to it. Makes the server's key if need be."""
    from zmq import auth  # which is slow to import

    old_umask = os.umask(0o077)
    try:
        (keys_dir / "clients").mkdir(parents=True, exist_ok=True)
        if not (keys_dir / "server.key_secret").exists():
            auth.create_certificates(keys_dir, "server")
        server = auth.load_certificate(keys_dir / "server.key_secret")[0]
        keys = Keys(*zmq.curve_keypair(), server)
        with (file := keys_dir / f"{name}.json").open("x") as out:
            json.dump({field: key.decode() for field, key in keys._asdict().items()}, out)
        certificate = f'curve\n    public-key = "{keys.public.decode()}"\n'
        (keys_dir / "clients" / f"{name}.key").write_text(certificate)
    finally:
        os.umask(old_umask)
    return file
