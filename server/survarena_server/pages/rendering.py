"""The templates, and the filters that they use."""

import re
from functools import lru_cache
from typing import Any, get_args
from urllib.parse import quote

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from survarena_cohort.baselines import Uses
from survarena_scoring.protocol import LABELS, LOSSES, direction
from survarena_server.pages.charts import FOREST_WIDTH, Axis, charts

INPUTS = dict(
    zip(
        get_args(Uses),
        ("Clinical record", "Volume", "Radiomics", "CT", "Tumour sizes"),
        strict=True,
    )
)
_MARKDOWN = MarkdownIt("js-default").disable("image")


def figure(value: float | None, decimals: int = 3) -> str:
    return "–" if value is None else f"{value:.{decimals}f}"


def p_value(value: float | None) -> str:
    return "≤0.001" if value is not None and value <= 0.001 else figure(value)


def sentence(text: str) -> str:
    """A file's name or an address at the start keeps its letter case."""
    first = text[:1].upper() if re.match(r"[a-z']+ ", text) else text[:1]
    return first + text[1:] + "." * (not text.endswith((".", "?", "!")))


@lru_cache(maxsize=256)
def markdown(text: str) -> Markup:
    """HTML in it stays text, and no image is fetched. Its headings go below the page's own."""
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = "h3"
        token.attrs.pop("style", None)  # of table cells, which the content security policy bars
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def moment(iso: str) -> Markup:
    """In UTC, until the page's script puts it in the reader's zone."""
    return Markup('<time datetime="{}">{} UTC</time>').format(iso, iso[:16].replace("T", " "))


def segment(name: str) -> str:
    return quote(name, safe="")


def environment(*more: jinja2.BaseLoader) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*more, jinja2.PackageLoader("survarena_server.pages")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"figure": figure, "p_value": p_value, "label": LABELS.get}
    templates.filters |= {f.__name__: f for f in (sentence, markdown, moment, segment)}
    templates.filters["thousands"] = "{:,}".format
    templates.globals |= {"LABELS": LABELS, "LOSSES": LOSSES, "WIDTH": FOREST_WIDTH}
    templates.globals |= {"Axis": Axis, "direction": direction, "charts": charts, "INPUTS": INPUTS}
    return templates


_PAGES = environment()


def render(template: str, **context: Any) -> str:
    return _PAGES.get_template(template).render(context)
