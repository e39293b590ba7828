"""`spillgate up`"""

from typing import Annotated

import typer

from spillgate.cli import flags


def up(
    host: flags.Host = None,
    port: flags.Port = None,
    config: flags.Config = None,
    state_dir: flags.StateDir = None,
    models_dir: flags.ModelsDir = None,
    models: flags.Models = None,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option("--allow-unauthenticated", help="Listen beyond loopback with no API key."),
    ] = False,
) -> None:
    """Run the server in the foreground. Ctrl-C lets running work finish; a second one does not."""
    from spillgate.cli.address import note_address
    from spillgate.cli.foreground import attend
    from spillgate.host.instance import InstanceError
    from spillgate.launch.stack import Stack

    settings = flags.settings_from(
        server__host=host,
        server__port=port,
        config=config,
        state_dir=state_dir,
        models_dir=models_dir,
        models=models,
        access__allow_unauthenticated=allow_unauthenticated or None,
    )
    flags.check_models_dir(settings)
    try:
        with Stack(settings) as stack:
            note_address(settings)
            status = attend(stack)
    except InstanceError as error:
        flags.fail(str(error))
    raise typer.Exit(status)
