"""The last step of `make install`: where there is a card, a torch that drives it.

Without a card LaMa needs no torch, so this does nothing. It never fails, since the CPUs can serve.
"""

import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import recipes

from spillgate.host import builds
from spillgate.host.machine import visible_gpus


def installed_cuda() -> tuple[int, int] | None:
    """From torch's own file, since importing it would add seconds to every `make run`."""
    try:
        source = Path(str(metadata.distribution("torch").locate_file("torch/version.py")))
        found = re.search(r"^cuda\b.*= *['\"](\d+)\.(\d+)", source.read_text(), re.MULTILINE)
    except (metadata.PackageNotFoundError, OSError):
        return None
    return (int(found[1]), int(found[2])) if found else None


def old_build() -> list[str]:
    """torch with its CUDA libraries, whose builds for CUDA 12 and 13 overwrite each other."""
    names = {package.name for package in metadata.distributions()}
    if installed_cuda() is None:  # then any such libraries are another runtime's
        return sorted(names & {"torch"})
    pattern = r"torch$|triton$|cuda[-_]|nvidia[-_](?!ml[-_]py)"
    return sorted(name for name in names if name and re.match(pattern, name))


def main() -> None:
    if not (gpus := visible_gpus()):
        return
    if (build := builds.choose_for_all("torch", gpus)) is None:
        print(f"No torch was installed for lama. {recipes.why_none_fits('lama', gpus)}")
        return
    cuda = installed_cuda()
    if cuda and not any(builds.mismatch("torch", cuda, gpu) for gpu in gpus if build.drives(gpu)):
        return
    print(f"Installing torch for CUDA {build.cuda[0]}.{build.cuda[1]}", flush=True)
    pip = [sys.executable, "-m", "pip"]
    try:
        if old := old_build():
            # First see that the new one can be had.
            trial = [*recipes.torch(build), "--dry-run", "--ignore-installed"]
            subprocess.run([*pip, *trial], check=True)
            subprocess.run([*pip, "uninstall", "--yes", *old], check=True)
        subprocess.run([*pip, *recipes.torch(build)], check=True)
    except subprocess.CalledProcessError:
        print("That failed, so lama cannot use the card. `make install` tries again.")


if __name__ == "__main__":
    main()
