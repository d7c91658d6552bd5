"""Java's regular expressions in Python's spelling."""

import re

_POSIX = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "XDigit": "0-9a-fA-F",
    "ASCII": r"\x00-\x7f",
    "Punct": r"!-/:-@\[-`{-~",
    "Graph": "!-~",
    "Print": " -~",
    "Blank": r" \t",
    "Space": r" \t\n\x0b\f\r",
    "Cntrl": r"\x00-\x1f\x7f",
}
# URLs are matched in their ASCII form, so a Unicode class comes down to its ASCII part.
_UNICODE = {
    "L": "Alpha",
    "Alphabetic": "Alpha",
    "Letter": "Alpha",
    "Ll": "Lower",
    "Lu": "Upper",
    "N": "Digit",
    "Nd": "Digit",
}
_SPACES = {"h": r" \t", "v": r"\n\x0b\f\r"}
_SIMPLE = {r"\z": r"\Z", r"\G": r"\A", r"\e": r"\x1b", r"\R": r"(?:\r\n|[\n\x0b\f\r])"}
_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)|\\[pP](?:\{(?P<property>[^{}]*)\}|(?P<letter>\w))|\\k<(?P<reference>\w+)>"
    r"|\\x\{(?P<hex>[0-9a-fA-F]{1,5})\}|\\0(?P<octal>[0-3]?[0-7]{1,2})|\\c(?P<control>[A-Z])|\\.|&&"
    r"|\(\?(?P<flags>[idmsuxU]*(?:-[idmsuxU]+)?)(?P<end>[:)])|\(\?<(?=[A-Za-z])|\[\^?\]?|.",
    re.DOTALL,
)


def whole_url_pattern(java: str) -> str:
    """A pattern to search with that matches where Java's `matches` does. Raises ValueError for what Python lacks."""
    flags, out = "", []
    depth = 0  # of character classes, which nest in Java
    # Python takes (?i) only at the very start. Later ones become groups, which close with their branch.
    scoped: list[list[str]] = [[]]
    for token in _TOKEN.finditer(java):
        text = token[0]
        if text.startswith("\\"):
            out.append(_escape(token, in_class=depth > 0))
        elif text.startswith("["):
            if depth and (text.startswith("[^") or _negated(out)):
                raise ValueError("Python cannot nest a negated character class. List the characters instead.")
            out.append(text.replace("]", r"\]")[bool(depth) :] if depth else _Opening(text.replace("]", r"\]")))
            depth += 1
        elif depth:
            if text == "&&":
                raise ValueError("Python has no && in a character class. List the characters instead.")
            depth -= text == "]"
            out.append("" if text == "]" and depth else text)
        elif token["end"] == ")":
            wanted = _flags(token["flags"])
            if not any(out) and "-" not in wanted and "x" not in wanted:
                flags += wanted
            elif wanted:
                scoped[-1].append(f"(?{wanted}:")
                out.append(scoped[-1][-1])
        elif text.startswith("("):
            scoped.append([])
            out.append(f"(?{_flags(token['flags'])}:" if token["end"] else text.replace("<", "P<"))
        elif text == "|":
            out.append(")" * len(scoped[-1]) + "|" + "".join(scoped[-1]))
        elif text == ")":
            if len(scoped) == 1:
                raise ValueError("It has a ) that closes nothing. To match one, put \\\\ before it.")
            out.append(")" * (len(scoped.pop()) + 1))
        else:
            out.append(text)
    body = "".join(out) + ")" * len(scoped[-1])
    return f"(?{flags})^(?:{body})$" if flags else f"^(?:{body})$"


class _Opening(str):
    """The start of an outermost character class."""


def _negated(out: list[str]) -> bool:
    return next(part for part in reversed(out) if isinstance(part, _Opening)).startswith("[^")


def _flags(java: str) -> str:
    """Unicode case and Unix lines mean nothing in a URL."""
    return re.sub("[duU]", "", java).rstrip("-")


def _escape(token: re.Match[str], in_class: bool) -> str:
    text = token[0]
    if token["quoted"] is not None:
        return re.escape(token["quoted"])
    if token["reference"]:
        return f"(?P={token['reference']})"
    if token["hex"] or token["octal"]:
        return re.escape(chr(int(token["hex"], 16) if token["hex"] else int(token["octal"], 8)))
    if token["control"]:
        return f"\\x{ord(token['control']) ^ 64:02x}"
    if name := token["property"] or token["letter"]:
        name = name.removeprefix("Is")
        members = _POSIX.get(_UNICODE.get(name, name))
    elif text[1:].lower() in _SPACES:
        members = _SPACES[text[1].lower()]
    else:
        return _SIMPLE.get(text, text)
    negated = text[1].isupper()
    if members is None or (negated and in_class):
        raise ValueError(f"Python has no {text}{' in a character class' * in_class}. List the characters instead.")
    return members if in_class else f"[{'^' * negated}{members}]"
