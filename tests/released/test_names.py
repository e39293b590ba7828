import json
import subprocess
import sys
from pkgutil import resolve_name

import pytest

from spillgate import SpillgateError
from tests.released import describe
from tests.released.releases import changes, recorded
from tests.server import ROOT

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")

IMPORT_ALL = """
for module, names in given.items():
    names = set(names) - {"log"}  # a module's logger is its own
    ways = ["from {} import {}".format(*module.rsplit(".", 1))] if "." in module else []
    ways.append(f"import {module}")
    for statement in [*ways, *(f"from {module} import {name}" for name in names)]:
        try:
            exec(statement, {})
        except ImportError as error:
            found.append(f"{statement}: {error}")
"""
COMPARE_MOVED = """
from importlib import import_module
from spillgate.aliases import MODULES
for old in MODULES.keys() & given:
    module = import_module(old)
    if module is not import_module(MODULES[old]) or module.__spec__.name != MODULES[old]:
        found.append(old)
"""


def in_a_new_process(program, given=None):
    """What `program` leaves in `found`. Nothing is imported there beforehand."""
    whole = f"import json, sys\ngiven, found = json.load(sys.stdin), []\n{program}\n"
    ended = subprocess.run(
        [sys.executable, "-c", whole + "print(json.dumps(found))"],
        input=json.dumps(given),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout.splitlines()[-1])


def broken_calls(then, now):
    """How a call that suited the parameters `then` could fail, or mean something else, `now`."""
    known, places = {p["name"] for p in then}, {p["name"]: n for n, p in enumerate(now)}
    for place, old in enumerate(then):
        name, kind = old["name"], old["kind"]
        if kind in VARIADIC:
            if kind not in [p["kind"] for p in now]:
                yield f"*{name} is gone"
        elif name not in places:
            yield f"{name} is gone"
        else:
            new = now[places[name]]
            if new["kind"] not in (kind, "POSITIONAL_OR_KEYWORD"):
                yield f"{name} is now {new['kind']}"
            if kind in POSITIONAL and places[name] != place:
                yield f"{name} has moved"
            if "default" in old:
                yield from changes({"default": old["default"]}, new, name)
    for new in now:
        if not (new["name"] in known or "default" in new or new["kind"] in VARIADIC):
            yield f"{new['name']} is new, and has no default"


def broken_uses(then, now):
    for aspect, old in then.items():
        if aspect not in now:
            yield f"it no longer has its {aspect}"
        elif aspect == "parameters":
            yield from broken_calls(old, now[aspect])
        elif aspect in ("choices", "keys"):
            yield from (f"{each} is gone" for each in old if each not in now[aspect])
        elif aspect == "required":
            yield from (f"{key} is now required" for key in now[aspect] if key not in old)
        elif aspect == "fields":
            for name, field in now[aspect].items():
                if name not in old and "default" not in field:
                    yield f"{name} is new, and has no default"
            for name, field in old.items():
                yield from (f"{name}: {b}" for b in broken_uses(field, now[aspect].get(name, {})))
        else:
            yield from changes(old, now[aspect], aspect)


def test_every_module_and_public_name_imports(release):
    missing = in_a_new_process(IMPORT_ALL, recorded(release, "names.json"))
    assert not missing, "\n".join(missing)


def test_an_old_module_is_the_new_one_itself(release):
    assert in_a_new_process(COMPARE_MOVED, list(recorded(release, "names.json"))) == []


@pytest.mark.parametrize(
    "module", ["broker.tally", "engines.paddlekit.lanes", "gateway.traffic", "spillgate.page"]
)
def test_an_old_module_may_be_a_programs_first_import(module):
    assert in_a_new_process(f"import {module}\nfound = {module}.__name__") != module


def test_the_aliases_import_nothing_unasked():
    loaded = in_a_new_process("import spillgate, spillgate.aliases\nfound = list(sys.modules)")
    heavy = {"broker", "engines", "gateway", "aiohttp", "cv2", "pydantic", "typer"}
    assert heavy & set(loaded) == set()
    assert "spillgate.inpainting" not in loaded and "spillgate.wire" not in loaded


def test_the_documented_api_has_only_gained(release):
    broken = []
    for path, then in recorded(release, "api.json").items():
        try:
            now = describe.api(resolve_name(path))
        except (ImportError, AttributeError):
            broken.append(f"{path} is gone")
        else:
            broken += [f"{path}: {fault}" for fault in broken_uses(then, now)]
    assert not broken, "\n".join(broken)


def test_each_error_code_keeps_its_status(release):
    then = recorded(release, "errors.json")
    assert {code: SpillgateError(code, "").status for code in then} == then


@pytest.mark.parametrize(
    ("later", "compatible"),
    [
        (lambda a, b=1, *, c=2, d=3: None, True),
        (lambda a=0, b=1, d=3, c=2: None, True),
        (lambda a, d=3, b=1, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, b=2, *, c=2: None, False),
        (lambda a, b, *, c=2: None, False),
        (lambda a, b=1, *, c=2, d: None, False),
        (lambda z, b=1, *, c=2: None, False),
    ],
)
def test_only_compatible_signatures_pass(later, compatible):
    faults = broken_uses(describe.api(lambda a, b=1, *, c=2: None), describe.api(later))
    assert (list(faults) == []) == compatible
