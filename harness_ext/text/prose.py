"""A text's prose: what is left without its code, addresses, formulas, markup and JSON keys.

Markdown parsers take longer over a reply than all the rest of its scoring, so these are patterns.
Each takes time in proportion to the text, and copes with a reply that is cut short.
"""

import html
import json
import re
from contextlib import suppress

_FENCED = re.compile(r"(```++|(?<!~)~~~++(?=[\w+#-]*+[ \t]*\n)).*?(?:\1[`~]*|\Z)", re.S)
_FENCED_PROSE = re.compile(r"[`~]++ ?(?:(json)|markdown|md|te?xt|plain(?:text)?)\s", re.I)
_STRING = r'"(?:[^"\\\n]|\\.?)*+(?:"|$)'
_JSON = re.compile(
    rf'\{{\s*+"[^"\n]{{1,200}}+"\s*+:(?:{_STRING}|[\s\d{{}}\[\],:.+-]|(?<=\d)[eE]|true|false|null)*+',
    re.M,
)
_JSON_STRING = re.compile(rf"({_STRING})(\s*+:)?", re.M)
_IDENTIFIER = re.compile(r"[!-~]*")
_URL_REST = r"[!#-'*-;=?-Z\\^_a-z~]++"
# Each with a text that a match must hold, as looking for that is far quicker.
_NOT_PROSE = [
    (sign, re.compile(pattern))
    for sign, pattern in [
        ("`", r"``[^\n]{1,500}?``|`[^`\n]++(?:`|\Z)"),
        ("<", r"(?is)<(pre|code|script|style)\b[^<>]*+>.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)"),
        ("<", r"""<[/!?|]?[A-Za-z][\w:.|-]*+(?:\s++html|\s[^<>=]*+=[^<>]*+)?\s*+/?>"""),
        ("$", r"\$\$[^$]++\$\$|\$(?=[^$\n]{0,200}?[\\^_=])[^$\s][^$\n]{0,200}+(?<!\s)\$(?!\d)"),
        ("\\", r"(?s)\\\[.*?(?:\\\]|\Z)|\\\(.*?(?:\\\)|\n|\Z)|\\[A-Za-z]{2,}+"),
        ("](", r"\]\([^()\s]*+(?: \"[^\"\n]{0,200}\")?\)?"),
        ("://", rf"[a-z]{{2,8}}://{_URL_REST}"),
        ("www.", rf"www\.{_URL_REST}"),
        ("@", r"(?a)(?<![\w.+-])[\w.+-]++@[\w-]++\.[\w.-]++"),
        ("___", r"_{3,}+"),
        ("--", r"(?m)^[ \t|:+-]++$"),
    ]
]
_LINE_MARKUP = re.compile(r"^[ \t]*+(?:(?:#{1,6}|[>*+•-]|\d{1,3}[.)])[ \t]++)++|^={3,}+$", re.M)


def prose(text: str) -> str:
    """Return the part of a text that is in a human language, with its lines kept apart."""
    if "```" in text or "~~~" in text:
        text = _FENCED.sub(_fenced_prose, text)
    if "{" in text:
        text = _JSON.sub(_string_values, text)
    for sign, pattern in _NOT_PROSE:
        if sign in text:
            text = pattern.sub(" ", text)
    text = _LINE_MARKUP.sub("", text).replace("**", "").replace("|", " ")
    return html.unescape(text).strip()


def _fenced_prose(block: re.Match[str]) -> str:
    """Keep what a fence holds if it is marked as text, Markdown or JSON."""
    if not (opening := _FENCED_PROSE.match(block[0])):
        return "\n"
    inside = block[0][opening.end() :].removesuffix(block[1])
    kept = "".join(map(_string_values, _JSON.finditer(inside))) if opening[1] else inside
    return "\n" + _FENCED.sub("\n", kept) + "\n"


def _string_values(block: re.Match[str]) -> str:
    """Give a line for each string that is neither a key nor a lone ASCII word, like an enum's."""
    lines = []
    for string, is_key in _JSON_STRING.findall(block[0]):
        if not is_key:
            value = string.strip('"')
            with suppress(ValueError):  # It may be cut inside an escape.
                value = json.loads(f'"{value}"', strict=False)
            lines += [] if _IDENTIFIER.fullmatch(value) else [value]
    return "\n".join(["", *lines, ""])
