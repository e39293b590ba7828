"""`spillgate doctor`"""

from spillgate.cli import flags


def doctor(
    host: flags.Host = None,
    port: flags.Port = None,
    config: flags.Config = None,
    state_dir: flags.StateDir = None,
    models_dir: flags.ModelsDir = None,
    models: flags.Models = None,
) -> None:
    """Check the GPU, runtimes, weights, /dev/shm and the port, and say what to do.

    It downloads and loads nothing; `selftest` runs the models. The exit
    status is 1 if a check fails; a warning leaves it 0.
    """
    from rich.table import Column, Table

    from spillgate.cli.checks import examine
    from spillgate.cli.findings import conclude
    from spillgate.cli.terminal import plain, stderr, stdout
    from spillgate.host.machine import Machine

    settings = flags.settings_from(
        server__host=host,
        server__port=port,
        config=config,
        state_dir=state_dir,
        models_dir=models_dir,
        models=models,
    )
    with stderr.status("asking each model"):
        findings = examine(settings, Machine.detect())
    table = Table.grid(Column(), Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
    for finding in findings:
        table.add_row(finding.mark, finding.subject, plain(finding.text))
        if finding.remedy:
            table.add_row("", "", plain(finding.remedy, "cyan"))
    stdout.print(table)
    conclude(findings)
