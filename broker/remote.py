"""The clients' socket on TCP, for other machines. With keys, ZeroMQ's CURVE guards it."""

from pathlib import Path

import zmq
from zmq.auth import load_certificate
from zmq.auth.thread import ThreadAuthenticator

from spillgate.host.instance import InstanceError
from spillgate.protocol.sockets import Socket


def guard(socket: Socket, keys_dir: Path) -> ThreadAuthenticator:
    """Admit only the clients whose public keys are in `keys_dir/clients`. Call before binding."""
    try:
        socket.curve_publickey, socket.curve_secretkey = load_certificate(
            keys_dir / "server.key_secret"
        )
    except (OSError, ValueError, TypeError) as error:
        text = f"remote.keys_dir has no server key ({error}); `spillgate keygen` makes one"
        raise InstanceError(text) from None
    socket.curve_server = True
    socket.zap_domain = b"spillgate"
    authenticator = ThreadAuthenticator(zmq.Context.instance())
    authenticator.start()
    authenticator.configure_curve("spillgate", keys_dir / "clients")
    return authenticator
