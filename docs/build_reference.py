"""Write docs/python.md from the docstrings: python docs/build_reference.py"""

import dataclasses
import functools
import inspect
import re
import textwrap
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import softbio

PAGE = Path(__file__).with_name("python.md")
INTRODUCTION = """\
# Python reference

Everything that `import softbio` offers, then the types that its functions return. For examples, see
[Predicting](predicting.md#python) and the [walkthroughs](walkthroughs.md). `softbio.__version__` is
the release. This page is built from the docstrings by `python docs/build_reference.py`.
"""
FIRST = ("Predictor", "Face", "Result", "predict", "draw", "Tracker", "count", "chart")
_SECTION = re.compile(
    r"^(Args|Attributes|Returns|Yields|Raises):\n((?:(?: .*)?\n?)+)", re.MULTILINE
)


def markdown(docstring: str) -> str:
    """Google-style sections become lists and labelled paragraphs."""

    def section(match: re.Match[str]) -> str:
        title, body = match[1], textwrap.dedent(match[2]).strip()
        if title in ("Returns", "Yields"):
            return f"{title}: {body}\n\n"
        items = re.sub(r"(?m)^(\S[^:]*):", r"- `\1`:", re.sub(r"(?m)^ +", "  ", body))
        return f"Raises:\n\n{items}\n\n" if title == "Raises" else f"{items}\n\n"

    return _SECTION.sub(section, docstring).strip()


def signature(name: str, function: Any) -> str:
    """Without annotations: the text says what each argument takes."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def public_members(kind: type) -> Iterator[tuple[str, Any]]:
    """Documented properties, and methods that list their arguments or result; the rest are internal."""
    for name, member in vars(kind).items():
        if name.startswith("_") or not member.__doc__:
            continue
        if isinstance(member, property | functools.cached_property) or (
            inspect.isfunction(member) and _SECTION.search(inspect.getdoc(member) or "")
        ):
            yield name, member


def entry(name: str, value: Any) -> Iterator[str]:
    yield f"## {name}"
    is_record = dataclasses.is_dataclass(value) or typing.is_typeddict(value)
    if inspect.isfunction(value) or (not is_record and "__init__" in vars(value)):
        yield signature(name, value)
    yield markdown(inspect.getdoc(value) or "")
    if typing.is_typeddict(value) and "Attributes:" not in (value.__doc__ or ""):
        yield "A dict with the keys " + ", ".join(f"`{k}`" for k in value.__annotations__) + "."
    if inspect.isclass(value):
        for member_name, member in public_members(value):
            yield f"### {name}.{member_name}"
            if inspect.isfunction(member):
                yield signature(member_name, member)
            yield markdown(inspect.getdoc(member) or "")


def softbio_types(annotation: Any) -> Iterator[type]:
    """softbio's classes in an annotation such as `list[Timing]`."""
    if inspect.isclass(annotation) and annotation.__module__.startswith("softbio."):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from softbio_types(argument)


def exported() -> dict[str, Any]:
    names = [*FIRST, *(name for name in dir(softbio) if not name.startswith("_"))]
    return {name: getattr(softbio, name) for name in sorted(names, key=lambda n: "Error" in n)}


def build() -> str:
    entries = exported()
    for function in filter(inspect.isfunction, list(entries.values())):
        for kind in softbio_types(inspect.signature(function).return_annotation):
            entries.setdefault(kind.__name__, kind)
            for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
                parts = (t for t in softbio_types(field.type) if "Attributes:" in (t.__doc__ or ""))
                entries |= {part.__name__: part for part in parts}
    contents = ", ".join(f"[{name}](#{name.lower()})" for name in entries)
    parts = (part for name, value in entries.items() for part in entry(name, value))
    return "\n\n".join([INTRODUCTION.strip(), contents, *filter(None, parts)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")
