"""`spillgate keygen`"""

import re
from pathlib import Path
from typing import Annotated

import typer

from spillgate.cli import flags
from spillgate.protocol.keys import make_client_key


def keygen(
    keys_dir: Annotated[Path, typer.Argument(help="The folder that remote.keys_dir names.")],
    client: Annotated[str, typer.Option(help="A name for the new client.")] = "client",
) -> None:
    """Make CURVE keys, so that a Client on another machine can connect."""
    if not re.fullmatch(r"\w[\w.-]*", client):
        flags.fail("a client's name has only letters, digits, '.', '-' and '_'", 2)
    try:
        file = make_client_key(keys_dir, client)
    except FileExistsError:
        flags.fail(f"{keys_dir} already has a key for '{client}'; name another with --client")
    except OSError as error:
        flags.fail(f"the keys cannot be written: {error}")
    typer.echo(
        f"Move {file} to the client, and connect with\n"
        f'    Client("tcp://HOST:PORT", key="{file.name}")\n'
        f'Here, set remote.listen and remote.keys_dir = "{keys_dir.absolute()}".\n'
        "A running broker admits the new key after `spillgate ctl restart broker`."
    )
