"""JSON as people write it: with comments and last commas, and with a cause for each syntax error."""

import json
import re
from collections import Counter
from typing import Any

from spongescrapy.errors import JobError
from spongescrapy.job.mistakes import Mistake, dotted

MAX_BYTES = 16 * 1024 * 1024
MAX_NESTING = 32
TOO_LARGE = f"It is larger than {MAX_BYTES >> 20} MiB. Put long lists of URLs into a file, and name it in seeds_file."
TOO_DEEP = f"It nests lists and objects more than {MAX_NESTING} deep."
_JOINED = (
    "line 1: The job is all on one line, so a comment hides the rest of it. "
    "With curl, send it by --data-binary @FILE, since -d @FILE joins the lines."
)

_STRING = r'(?P<string>"(?:[^"\\\n]++|\\.)*+"?)'
_ODD_SPACE = r"[\u00a0\u2000-\u200b\u202f\u3000\ufeff\x0c\x1a]"
_COMMENT = re.compile(rf"{_STRING}|(?://|#)[^\n]*|/\*[\s\S]*?(?:\*/|(?P<unclosed>\Z))|{_ODD_SPACE}")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")
_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"
_WORD = re.compile(r"[\w$]+")


class _Pairs(list[tuple[str, Any]]):
    """An object as it was written, repeated keys and all."""


def read_json(text: str, source: str) -> tuple[dict[str, Any], list[Mistake]]:
    """The job's object, and its repeated keys. A syntax error is raised, as nothing past it can be trusted."""
    if len(text) > MAX_BYTES:
        raise JobError(source, [("", TOO_LARGE)])
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    repeats: list[Mistake] = []
    try:
        bare = _LAST_COMMA.sub(_blank, _COMMENT.sub(_blank, text))
        job = _plain(json.loads(bare, object_pairs_hook=_Pairs), (), repeats)
    except json.JSONDecodeError as error:
        raise JobError(source, [("", _JOINED if _ends_in_comment(text, error) else _explain(error))]) from None
    except RecursionError:
        raise JobError(source, [("", TOO_DEEP)]) from None
    except ValueError:
        raise JobError(source, [("", "It holds a number with thousands of digits.")]) from None
    if not isinstance(job, dict):
        raise JobError(source, [("", 'A job is one object, such as {"start_urls": ["https://example.org/"]}.')])
    return job, repeats


def _blank(match: re.Match[str]) -> str:
    """Spaces in place of what JSON lacks, so that lines and columns stay true."""
    if match.lastgroup == "unclosed":
        raise json.JSONDecodeError("Unclosed comment", match.string, match.start())
    return match["string"] or "\n".join(" " * len(line) for line in match[0].split("\n"))


def _plain(value: Any, path: tuple[str | int, ...], repeats: list[Mistake]) -> Any:
    if len(path) > MAX_NESTING:
        raise RecursionError
    if isinstance(value, _Pairs):
        for key, count in Counter(key for key, _ in value).items():
            if count > 1:
                repeats.append((dotted((*path, key)), f"is given {count} times. Keep one, or merge them."))
        return {key: _plain(item, (*path, key), repeats) for key, item in value}
    if isinstance(value, list):
        return [_plain(item, (*path, index), repeats) for index, item in enumerate(value)]
    return value


def _ends_in_comment(text: str, error: json.JSONDecodeError) -> bool:
    if "\n" in text.strip() or error.doc[error.pos :].strip():
        return False
    return any(match[0].startswith(("//", "#")) and "}" in match[0] for match in _COMMENT.finditer(text))


def _explain(error: json.JSONDecodeError) -> str:
    """Never quotes the line, which may hold a password."""
    start = error.doc.lstrip()
    if not start:
        return 'It is empty. The least job is {"start_urls": ["https://example.org/"]}.'
    if start.startswith(("{\\rtf", "PK\x03\x04", "%PDF")):
        return "It was saved by a word processor. Save it as plain text."
    if start.startswith("```"):
        return "It is wrapped in a Markdown fence. Remove the lines with ```."
    if start[0] not in "{[":
        return (
            f"line {error.lineno}: A job is JSON, and starts with {{. "
            'To crawl a list of URLs, name it in a job: {"seeds_file": "urls.txt"}.'
        )
    return f"line {error.lineno}, column {error.colno}: {_cause(error)}"


def _cause(error: json.JSONDecodeError) -> str:
    text, at, problem = error.doc, error.pos, error.msg
    found = text[at : at + 1]
    if problem == "Unclosed comment":
        return "This comment has no */ to close it."
    if "escape" in problem:
        return "JSON needs each backslash twice. Write \\\\. for \\. in a regular expression, and / in a path."
    if "control character" in problem and found != "\n":
        return "Text cannot hold a tab or another control character. Write \\t for a tab."
    if "control character" in problem or "Unterminated" in problem:
        line = text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0]
        curly = any(quote in line for quote in _CURLY_QUOTES)
        return 'Text on this line has no closing ".' + (" A curly quote does not close it." if curly else "")
    if not text[at:].strip():
        return "The job ends too early: a closing } or ] is missing."
    if found in _CURLY_QUOTES:
        return 'This is a curly quote, as word processors make them. JSON needs straight ones: ".'
    if found in "'`":
        return 'JSON needs double quotes ("), not single ones.'
    if problem == "Extra data":
        return "The job's object has ended, but more follows. Look for a } too many."
    word = _WORD.match(text, at)
    if "property name" in problem:
        return "A key needs double quotes around it." if word else "A key in double quotes is expected here."
    if "':'" in problem:
        return 'A colon is expected after the key, as in "max_pages": 100.'
    if "','" in problem:
        return _why_no_comma(text, at)
    if word and word[0].lower() in ("true", "false", "none", "null"):
        return "JSON spells these true, false and null."
    if found == ".":
        return "A number needs a digit before its point, as in 0.5."
    return "Text needs double quotes around it." if word else "A value is expected here."


def _why_no_comma(text: str, at: int) -> str:
    if text[at] in "]}":
        return f"This {text[at]} does not match the bracket that is open."
    if text[at - 1].isdigit() and text[at] != '"':
        return "A number is plain digits, with no unit, separator or leading zero."
    if any(quote in text[text.rfind("\n", 0, at) + 1 : at] for quote in _CURLY_QUOTES):
        return 'A comma is missing, or a curly quote stands on this line where JSON needs a straight one: ".'
    if text[at - 1] == '"' and text[at] != '"':
        return 'A " inside text needs a backslash before it, or a comma is missing.'
    return "A comma is missing before this, perhaps at the end of the line above."
