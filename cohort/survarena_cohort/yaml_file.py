"""From a YAML file to a checked model, with faults that name their line."""

import re
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from survarena_cohort.faults import Fault, InputError, quoted
from survarena_cohort.tables import Upload

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_VALUES = 200_000  # with aliases written out
_SLUG = "^[a-z0-9][a-z0-9_-]{0,62}$"

Location = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def _slug(text: str) -> str:
    if not re.fullmatch(_SLUG, text):
        raise ValueError("use up to 63 lower-case letters, digits, hyphens and underscores")
    return text


Slug = Annotated[str, AfterValidator(_slug), Field(json_schema_extra={"pattern": _SLUG})]
Line = Annotated[str, StringConstraints(min_length=1, max_length=200, strip_whitespace=True)]


def _choices(kind: Any) -> dict[str, str]:
    if get_origin(kind) is Literal:
        return {word.casefold(): word for word in get_args(kind) if isinstance(word, str)}
    return {key: word for part in get_args(kind) for key, word in _choices(part).items()}


class Block(BaseModel):
    """A part of a YAML file. Unknown keys are refused, since they are nearly always slips."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _choices_in_any_case(cls, given: Any) -> Any:
        def spelt(value: Any, choices: dict[str, str]) -> Any:
            if isinstance(value, list):
                return [spelt(item, choices) for item in value]
            return choices.get(value.casefold(), value) if isinstance(value, str) else value

        if not isinstance(given, dict):
            return given
        keys = (key for key in given if key in cls.model_fields)
        choices = {key: _choices(cls.model_fields[key].annotation) for key in keys}
        return given | {key: spelt(given[key], found) for key, found in choices.items() if found}


class _Document:
    """Every scalar is kept as text: to YAML, the levels `No`, `010` and `1.10` are not."""

    def __init__(self, upload: Upload) -> None:
        self.name = upload.name
        self.lines: dict[Location, int] = {}
        try:
            depth = 0
            for event in yaml.parse(upload.content, _Loader):
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                self._limit(depth)
            root = yaml.compose(upload.content, _Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            mend = "indent with spaces, and quote values that hold : # [ ] or ,"
            raise InputError(self.fault(f"not valid YAML: {error.problem}; {mend}", line)) from None
        except yaml.YAMLError:
            raise InputError(self.fault("not readable as text; save it as UTF-8")) from None
        if not isinstance(root, yaml.MappingNode):
            raise InputError(self.fault("the file must hold `key: value` lines"))
        self.value = self._plain(root, ())

    def fault(self, message: str, line: int | None = None) -> Fault:
        return Fault(message, f"{self.name}, line {line}" if line else self.name)

    def _limit(self, depth: int) -> None:
        if depth > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels of nesting or {MAX_VALUES:,} values"
            raise InputError(self.fault(f"the file passes the limit of {limits}"))

    def _plain(self, node: yaml.Node, where: Location) -> Any:
        self.lines.setdefault(where, node.start_mark.line + 1)
        self._limit(len(where))
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*where, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            if "\0" in node.value:  # which PostgreSQL cannot store
                raise InputError(self.fault("text may not hold a NUL", node.start_mark.line + 1))
            return None if node.tag.endswith(":null") and node.value in ("", "~") else node.value
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode) or (*where, key.value) in self.lines:
                message = f"the key {quoted(key.value)} is repeated, or is not plain text"
                raise InputError(self.fault(message, line))
            self.lines[*where, key.value] = line
            plain = self._plain(value, (*where, key.value))
            if key.tag.endswith(":merge") and isinstance(plain, dict):
                merged |= plain
            elif plain is not None:
                own[key.value] = plain
        return merged | own

    def explain(self, error: ErrorDetails) -> Fault:
        where = error["loc"]
        message = {
            "extra_forbidden": "this key is unknown; check its spelling and indentation",
            "missing": "this key is required",
        }.get(error["type"], error["msg"].removeprefix("Value error, "))
        known = (where[:length] for length in range(len(where), 0, -1))
        line = next((self.lines[part] for part in known if part in self.lines), None)
        path = ".".join(str(part)[:60] for part in where)
        return self.fault(f"{path}: {message}" if path else message, line)


def plain_yaml(upload: Upload) -> dict[str, Any]:
    """With every scalar as text. A file that is no mapping, or is past the limits, is refused."""
    return dict(_Document(upload).value)


def read_yaml(upload: Upload, model: type[Model]) -> Model:
    if len(upload.content) > MAX_BYTES:
        raise InputError(Fault(f"the file has over {MAX_BYTES:,} bytes, the limit", upload.name))
    document = _Document(upload)
    try:
        return model.model_validate(document.value)
    except ValidationError as error:
        raise InputError(*map(document.explain, error.errors()[:50])) from None


def yaml_text(value: object) -> str:
    tidy: Any = {"sort_keys": False, "allow_unicode": True, "default_flow_style": None}
    return str(yaml.dump(value, Dumper=_Dumper, **tidy))
