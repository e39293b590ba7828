"""The product's surface as plain data. The same code describes a release and today's tree."""

import inspect
import json
import os
from enum import Enum
from typing import Literal, get_args, get_origin

import msgspec
import typer
from pydantic import BaseModel, SecretStr
from typing_extensions import is_typeddict

from spillgate.cli import app
from spillgate.settings import load_settings

# Parts of the stats whose keys depend on what has run.
BY_NAME = {"models", "gateways"}
COUNTED = {"errors", "batch_sizes", "requests", "seconds", "tasks"}


def plain(value):
    def convert(other):
        if other is os.environ:  # a default, whose content is this machine's
            return "os.environ"
        if isinstance(other, SecretStr):
            return other.get_secret_value()
        if isinstance(other, BaseModel):
            return other.model_dump(by_alias=True)
        if isinstance(other, msgspec.Struct):
            return msgspec.structs.asdict(other)
        if isinstance(other, Enum):
            return other.value
        return other.__name__ if isinstance(other, type) else str(other)

    return json.loads(json.dumps(value, default=convert), parse_constant=str)


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def parameters(function):
    try:
        signature = inspect.signature(function)
    except ValueError:  # an exception with no constructor of its own
        return [{"name": "args", "kind": "VAR_POSITIONAL"}]
    return [
        {"name": p.name, "kind": p.kind.name}
        | ({} if p.default is p.empty else {"default": plain(p.default)})
        for p in signature.parameters.values()
    ]


def field(info):
    about = {"choices": choices(info.annotation)}
    if info.is_required():
        return about
    return about | {"default": plain(info.get_default(call_default_factory=True))}


def api(thing):
    """What a program may rely on in a class, a function or a value, less a class's members."""
    if get_origin(thing):
        return {"choices": choices(thing)}
    if is_typeddict(thing):
        return {"keys": sorted(thing.__annotations__), "required": sorted(thing.__required_keys__)}
    if isinstance(thing, type) and issubclass(thing, BaseModel):
        fields = {name: field(info) for name, info in thing.model_fields.items()}
        return {"fields": fields, "extra": thing.model_config.get("extra")}
    if isinstance(thing, type) and issubclass(thing, Enum):
        return {"value": {member.name: member.value for member in thing}}
    if isinstance(thing, type) or inspect.isroutine(thing):
        return {"parameters": parameters(thing), "async": inspect.iscoroutinefunction(thing)}
    return {} if inspect.isdatadescriptor(thing) else {"value": plain(thing)}


def settings(release, variables):
    """The values that these variables give. `RELEASE` stands for the release's folder."""
    environ = {"SPILLGATE_CONFIG": "/dev/null"}
    environ |= {name: text.replace("RELEASE", str(release)) for name, text in variables.items()}
    values = json.dumps(plain(load_settings(environ)))
    return json.loads(values.replace(str(release), "RELEASE"))


def commands():
    return typer.main.get_command(app).commands


def parsed(line):
    """What a command would be called with, by flag, and by position for its arguments."""
    name, *words = line.split()
    command = commands()[name]
    values = command.make_context(name, words).params
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    found = {str(n): values[p.name] for n, p in enumerate(arguments)}
    flags = [p for p in command.params if p not in arguments and p.name in values]
    return plain(found | {flag: values[p.name] for p in flags for flag in p.opts})


def kinds(value, path=""):
    """Each path in a JSON value, with its kind of value. Nothing is said of a null's kind."""
    last, found = path.rpartition(".")[2], {}
    if isinstance(value, dict) and last not in COUNTED:
        for key, item in value.items():
            found |= kinds(item, f"{path}.{'*' if last in BY_NAME else key}")
    elif isinstance(value, list) and last not in COUNTED:
        for item in value:
            found |= kinds(item, f"{path}.*")
    kind = {int: "number", float: "number"}.get(type(value), type(value).__name__)
    return found | {path: None if value is None else kind}
