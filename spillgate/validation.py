"""pydantic's findings as one line that names each field at fault, and the fields that recur."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationError

from spillgate.errors import Code, SpillgateError
from spillgate.languages import language_code

LanguageCode = Annotated[str, AfterValidator(language_code)]
Lang = Annotated[
    str | None,
    AfterValidator(lambda given: language_code(given) if given else None),
    Field(description="The text's language, such as ru, ko or ar. It chooses the recogniser."),
]


def explain(error: ValidationError) -> str:
    faults = []
    for fault in error.errors(include_url=False)[:5]:
        text = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        text = text.removeprefix("Value error, ")
        place = ".".join(map(str, fault["loc"]))
        faults.append(f"{place[:200]}: {text}" if place else text)
    return "; ".join(faults)


def invalid(error: ValidationError) -> SpillgateError:
    return SpillgateError(Code.INVALID_REQUEST, explain(error))
