"""Exponents, indexes and symbols as plain text, in which every number keeps its value."""

import re

_RAISED, _LOWERED, _END, _EDGE = "\x01", "\x02", "\x03", "\x04"
"""XML cannot hold these, so they can mark a run until its neighbours are known."""
_MARKED = re.compile(r"([\x01\x02])[^\x01-\x03]*+\x03(?:\1[^\x01-\x03]*+\x03)*+")
_EDGE_IN_A_WORD = re.compile(r"\x04(?<=[\w\x03]\x04)\x04*+(?=[\w√])")
_NO_EXPONENT = re.compile(r"st|nd|rd|th|er|re|ème|TM|[\W_ªº]*")
_SIMPLE = re.compile(r"[-+−–]?\w+(?:[.,]\d+)*|\([^()]*\)|\[[^\[\]]*\]|\W")
# The Symbol font has its own characters at the codes of Latin ones.
_SYMBOLS = str.maketrans(
    "abcdefghiklmnopqrstuwxyzDFGLPQSW-\xa3\xa5\xb3\xb4\xb7\xb8\xb9\xbb\xd6\xd7",
    "αβχδεφγηικλμνοπθρστυωξψζΔΦΓΛΠΘΣΩ−≤∞≥×•÷≠≈√⋅",
)


def script_text(before: str, script: str, *, raised: bool) -> str:
    """An exponent or an index, marked so that ten to the sixth does not read 106."""
    if not raised:
        return f"_{script}" if digits_meet(before, script) else script
    return script if _NO_EXPONENT.fullmatch(script) else f"^{grouped(script)}"


def digits_meet(before: str, after: str) -> bool:
    return before[-1:].isdigit() and after[:1].isdigit()


def shifted(text: str, alignment: str | None) -> str:
    """Marks a run that is a `superscript` or a `subscript`, for `with_scripts`."""
    mark = {"superscript": _RAISED, "subscript": _LOWERED}.get(alignment or "")
    return f"{mark}{text}{_END}" if mark and text else text


def set_apart(text: str) -> str:
    """Marks a formula that `with_scripts` must not let run into a word or a number beside it."""
    return f"{_EDGE}{text}{_EDGE}"


def with_scripts(text: str) -> str:
    """Writes out the marks of `shifted`. An editor may have split one exponent into several runs."""

    def written(runs: re.Match[str]) -> str:
        script = runs[0].replace(runs[1], "").replace(_END, "")
        if not (core := script.strip()):
            return script
        lead, _, trail = script.partition(core)
        before = text[max(runs.start() - 2, 0) : runs.start()].rstrip(_END) + lead
        trail = trail or " " * digits_meet(core, text[runs.end() : runs.end() + 1])
        return lead + script_text(before, core, raised=runs[1] == _RAISED) + trail

    if _EDGE in text:
        text = _EDGE_IN_A_WORD.sub(" ", text).replace(_EDGE, "")
    return _MARKED.sub(written, text) if _END in text else text


def symbol_text(text: str) -> str:
    """What the Symbol font shows. Office may store its codes from U+F000 on."""
    return "".join(chr(ord(each) & 0xFF) if "\uf020" <= each <= "\uf0ff" else each for each in text).translate(_SYMBOLS)


def grouped(text: str) -> str:
    return text if not text or _SIMPLE.fullmatch(text) else f"({text})"
