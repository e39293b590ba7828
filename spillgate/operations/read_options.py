"""What a caller asks of a reading, and what that means for the model that reads."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from spillgate.catalog import LANG, PROMPT, Catalog, Declaration, declaration_of
from spillgate.documents.page import Level, Style, TextLayer


@dataclass(frozen=True)
class ReadOptions:
    """It is stored with each task: add fields, with defaults, but change none."""

    level: Level = "min"
    model: str | None = None
    direction: str = "auto"
    context: dict[str, str] = field(default_factory=dict)  # for a vision model's prompts
    text_layer: TextLayer = "auto"
    style: Style = "pages"
    lang: str | None = None  # as `language_code` gives it

    @property
    def prompted(self) -> bool:
        return bool(self.context.get(PROMPT))

    @property
    def needs_one_model(self) -> bool:
        """Whether it asks for more than any reader of its level can do."""
        return bool(self.model or self.prompted or self.lang)

    def identity(self) -> dict[str, Any]:
        """What makes two requests the same. A field added later counts only where it is set."""
        first, usual = ("level", "model", "direction", "context"), asdict(ReadOptions())
        return {k: value for k, value in asdict(self).items() if k in first or value != usual[k]}

    def choose(self, enabled: Iterable[str]) -> str:
        """The model, from a catalog or from names."""
        return Catalog.of(enabled).reader(self.level, self.model, self.prompted, self.lang)

    def params(self, model: str, declared: Declaration | None = None) -> dict[str, Any]:
        """Those that the model takes. One that it would have to ignore is left for it to refuse."""
        declared = declared or declaration_of(model)
        asked = {"level": declared.level_for(self.level), "direction": self.direction}
        needed = {"level": declared.role is None, "direction": self.direction != "auto"}
        taken = {
            name: value
            for name, value in (asked | self.context).items()
            if declared.takes(name) or needed.get(name)
        }
        return taken | ({LANG: self.lang} if self.lang else {})
