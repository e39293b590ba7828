"""The last step of `make install-gpu`."""

import subprocess
import sys

import pytest

from spillgate.settings import load_settings
from tests.server import ROOT


@pytest.mark.parametrize(
    "written",
    [
        "# mine\n[pools.ocr]\nengines = 3\n\n[server]\nport = 9000\n",
        "# mine\n[pools.ocr.options]\nsize = 'tiny'\n[server]\n[pools.ocr]\nengines = 3\n",
        "# mine\npools.ocr.engines = 3\npools.ocr.overflow.slowdown = 4\nserver.port = 9000\n",
        "# mine\npools = {ocr = {engines = 3}}\n",
        "\ufeff# mine\r\n[pools]\r\nocr.engines = 3\r\n",
    ],
)
@pytest.mark.slow
def test_pools_are_pointed_at_their_environments_and_the_rest_is_kept(written, tmp_path):
    file = tmp_path / "spillgate.toml"
    file.write_bytes(written.encode())
    before = load_settings({"SPILLGATE_CONFIG": str(file)})
    for model in ("ocr", "deepseek-ocr", "ocr"):
        command = [sys.executable, ROOT / "deploy/point_pool.py", file, model, f"{model}/py"]
        subprocess.run(command, cwd=tmp_path, check=True)
    after = load_settings({"SPILLGATE_CONFIG": str(file)})
    for model in ("ocr", "deepseek-ocr"):
        assert after.pool(model).python == tmp_path / model / "py"
        assert str(after.pool(model).overflow.python) == sys.executable
    assert (after.server, after.pool("ocr").engines) == (before.server, 3)
    assert after.pool("ocr").options == before.pool("ocr").options
    assert any(kept.read_text().startswith("# mine\n") for kept in tmp_path.iterdir())
