"""Keeps a page's text from turning into Markdown's markup."""

import re

may_be_markup = re.compile(r"[\\`*_\[\]<&~]").search
"""A quick test that spares most text the slower `escape_text`."""

# Left alone where they can do nothing: `_` inside a word, `*` between spaces, and `<` or `&` that begin no HTML.
_INLINE = re.compile(
    r"[\\`*_\[\]<&~](?:(?<=[\\`\[\]])"
    r"|(?<=[*~])(?:(?<!\s.)|(?!\s))"
    r"|(?<=_)(?:(?<![^\W_].)|(?![^\W_]))"
    r"|(?<=<)(?![\s=])"
    r"|(?<=&)(?=#?\w{1,32};))"
)
_LINE_START = re.compile(r"^(?:[0-9]{1,9}(?=[.)](?:\s|$))|(?=>|#{1,6}(?:\s|$)|[-+*](?:\s|$)|[-=|:][-=|: ]*+$))", re.M)
_TICKS = re.compile(r"`+")


def escape_text(text: str) -> str:
    return _INLINE.sub(_escaped, text)


def escape_lines(text: str) -> str:
    """For what would begin a heading, a list, a quote, a rule or a table."""
    if "\n" not in text and text[:1] not in "0123456789>#-+*=|:":
        return text
    return _LINE_START.sub(lambda start: start[0] + "\\", text)


def code_span(code: str) -> str:
    if "`" not in code:
        return f"`{code}`"
    ticks = ticks_around(code, 1)
    return f"{ticks} {code} {ticks}"


def ticks_around(code: str, least: int) -> str:
    """More backticks than the code has in a row."""
    if "`" * least not in code:
        return "`" * least
    return "`" * (1 + max(map(len, _TICKS.findall(code))))


def _escaped(match: re.Match[str]) -> str:
    return "\\" + match[0]
