"""The equations of Word and PowerPoint, as one line of plain text."""

import re

from spongescrapy.extractors.parsers.notation import grouped, set_apart
from spongescrapy.extractors.parsers.package import Element, name_of

EQUATIONS = ("oMath", "oMathPara")
_ONE_FACTOR = re.compile(r"\d+(?:[.,]\d+)*|.|\([^()]*\)")


def equation_text(equation: Element) -> str:
    """As in `3/4+10^6` or `√(x+1)`. The result is for `with_scripts`."""
    return set_apart(_term(name_of(equation), equation))


def _row(equation: Element) -> str:
    parts = [(name, text) for child in equation if (text := _term(name := name_of(child), child))]
    line, last = "", ""
    for at, (name, text) in enumerate(parts):
        following = parts[at + 1][1][0] if at + 1 < len(parts) else " "
        if name == "f" and (following.isalnum() or following in "(/√" or line.endswith(("/", "÷"))):
            text = f"({text})"
        # A base's first digits may stand in the run before it, as those of 1{0}^6 do.
        is_apart = last not in ("r", "t") or name == "f"
        line += " " * (is_apart and line[-1:].isalnum() and text[0].isalnum()) + text
        last = name
    return line


def _term(name: str, element: Element) -> str:
    def part(role: str) -> str:
        found = element.find("{*}" + role)
        return "" if found is None else _row(found)

    def setting(role: str, default: str) -> str:
        found = element.find(f"{{*}}{name}Pr/{{*}}{role}")
        return default if found is None else next(iter(found.values()), "")

    def scripts(lower: str = "sub", upper: str = "sup") -> str:
        return "".join(mark + grouped(text) for mark, text in (("_", part(lower)), ("^", part(upper))) if text)

    match name:
        case "t":
            return str(element.text or "")
        case "f" if setting("type", "") == "noBar":
            return f"{part('num')}; {part('den')}"
        case "f":
            below = part("den")
            return f"{grouped(part('num'))}/{below if _ONE_FACTOR.fullmatch(below) else f'({below})'}"
        case "sSup" | "sSub" | "sSubSup":
            return grouped(part("e")) + scripts()
        case "sPre":
            return f" {scripts()} {part('e')}"
        case "limLow" | "limUpp":
            return part("e") + (scripts(lower="lim") if name == "limLow" else scripts(upper="lim"))
        case "rad":
            return f"({part('e')})^(1/{grouped(degree)})" if (degree := part("deg")) else f"√({part('e')})"
        case "nary":
            return f"{setting('chr', '∫')}{scripts()} {part('e')}"
        case "func":
            return f"{part('fName')} {part('e')}"
        case "d":
            inside = setting("sepChr", "|").join(map(_row, element.iterfind("{*}e")))
            return setting("begChr", "(") + inside + setting("endChr", ")")
        case "m" | "eqArr" | "mr" | "oMathPara":
            members = (_term(name_of(child), child) for child in element)
            return (", " if name == "mr" else "; ").join(filter(None, members))
        case "acc" | "bar":  # A bar over digits repeats them.
            return part("e") + setting("chr", "\u0302" if name == "acc" else "\u0305")
    return "" if name in ("del", "moveFrom") or name.endswith("Pr") else _row(element)
