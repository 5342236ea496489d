"""Rewrites the CSS that browsers understand and resvg does not: custom properties and CSS Color 4."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree.ElementTree import Element

import tinycss2

Tokens = list[Any]
COLOR_FUNCTIONS = {"color", "hwb", "lab", "lch", "oklab", "oklch"}
LEGACY_COLOR_FUNCTIONS = {"rgb", "rgba", "hsl", "hsla"}  # resvg reads their syntax with commas
UNSUPPORTED_FUNCTIONS = {"color-mix", "light-dark"}
PRINTER_COLORS = {"icc-color", "device-cmyk"}  # each follows an sRGB fallback
MAX_VARIABLE_DEPTH = 16


def get_tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _parse_declarations(content: str | Tokens) -> list[Any]:
    return [node for node in tinycss2.parse_blocks_contents(content) if node.type == "declaration"]


def _list_rules(root: Element) -> Iterator[tuple[Element, list[Any]]]:
    for element in root.iter():
        if get_tag(element) == "style":
            yield element, tinycss2.parse_stylesheet(element.text or "", skip_comments=True)


def list_font_faces(root: Element) -> list[dict[str, Tokens]]:
    """The descriptors of each @font-face rule."""
    return [
        {descriptor.lower_name: descriptor.value for descriptor in _parse_declarations(rule.content or [])}
        for _, rules in _list_rules(root)
        for rule in rules
        if rule.type == "at-rule" and rule.lower_at_keyword == "font-face"
    ]


def rewrite_values(root: Element, rewrite: Callable[[str, Tokens], str]) -> None:
    """Applies `rewrite(name, tokens)` to all declarations, and to attributes that may hold colors or fonts.

    At-rules are dropped, as resvg would.
    """

    def rewrite_block(content: str | Tokens) -> str:
        return ";".join(
            f"{node.name}:{rewrite(node.name, node.value).strip()}{' !important' * node.important}"
            for node in _parse_declarations(content)
        )

    for element, rules in _list_rules(root):
        qualified_rules = [rule for rule in rules if rule.type == "qualified-rule"]
        element.text = "".join(
            f"{tinycss2.serialize(rule.prelude)}{{{rewrite_block(rule.content)}}}" for rule in qualified_rules
        )
    for element in root.iter():
        for name, value in element.items():
            if name == "style":
                element.set(name, rewrite_block(value))
            elif name in ("fill", "stroke", "font-family") or name.endswith("color") or "var(" in value[:200]:
                element.set(name, rewrite(name, tinycss2.parse_component_value_list(value)))


def _convert_color(text: str) -> str:
    from coloraide import Color

    try:
        return Color(text).convert("srgb").to_string(hex=True, fit="clip")
    except ValueError:
        raise ValueError(f"the color {text[:60]} is not supported; write it as #RRGGBB") from None


def _resolve_tokens(tokens: Tokens, variables: dict[str, set[str]], depth: int = 0) -> str:
    if depth > MAX_VARIABLE_DEPTH:
        raise ValueError("its CSS variables refer to each other in a cycle")
    parts = []
    for token in tokens:
        name = token.lower_name if token.type == "function" else ""
        if name == "var":
            variable, _, fallback = map(str.strip, tinycss2.serialize(token.arguments).partition(","))
            values = variables.get(variable) or {fallback} - {""}
            if len(values) != 1:
                raise ValueError(
                    f"the CSS variable {variable} has {len(values)} values; replace it with a literal"
                )
            parts.append(_resolve_tokens(tinycss2.parse_component_value_list(*values), variables, depth + 1))
        elif name in COLOR_FUNCTIONS | LEGACY_COLOR_FUNCTIONS | UNSUPPORTED_FUNCTIONS:
            text = f"{name}({_resolve_tokens(token.arguments, variables, depth + 1)})"
            parts.append(text if name in LEGACY_COLOR_FUNCTIONS and "," in text else _convert_color(text))
        elif name not in PRINTER_COLORS:
            parts.append(token.serialize())
    return "".join(parts)


def resolve_variables_and_colors(root: Element) -> None:
    """Raises ValueError for a variable that the cascade would give several values."""
    variables = defaultdict[str, set[str]](set)

    def collect_variable(name: str, tokens: Tokens) -> str:
        if name.startswith("--"):
            variables[name].add(tinycss2.serialize(tokens).strip())
        return str(tinycss2.serialize(tokens))

    rewrite_values(root, collect_variable)
    rewrite_values(
        root, lambda name, tokens: "0" if name.startswith("--") else _resolve_tokens(tokens, variables)
    )
