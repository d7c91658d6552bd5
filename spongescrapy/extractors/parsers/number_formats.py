"""A number as a spreadsheet's cell shows it. Dates and times are in ISO 8601, whatever their format."""

import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

BUILT_IN = {
    str(key): code
    for keys, code in (
        ((1,), "0"),
        ((2,), "0.00"),
        ((3,), "#,##0"),
        ((4,), "#,##0.00"),
        ((5, 6, 37, 38, 41, 42), "#,##0;(#,##0)"),  # The sign of the currency is the reader's own.
        ((7, 8, 39, 40, 43, 44), "#,##0.00;(#,##0.00)"),
        ((9,), "0%"),
        ((10,), "0.00%"),
        ((11,), "0.00E+00"),
        ((12,), "# ?/?"),
        ((13,), "# ??/??"),
        ((14, 15, 16, 17, 22, *range(27, 32), 34, 35, 36, *range(50, 59)), "yyyy-mm-dd"),
        ((18, 19, 20, 21, 32, 33, 45), "hh:mm:ss"),
        ((46,), "[h]:mm:ss"),
        ((47,), "mm:ss.0"),
        ((48,), "##0.0E+0"),
    )
    for key in keys
}

_MAX_CODE = 255
_TOKEN = re.compile(r'"[^"]*+"?|\[[^\]]*+\]?|[\\_*].|general|e[-+]|am/pm|a/p|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": operator.lt, ">": operator.gt, "=": operator.eq}
_COMPARISONS |= {"<=": operator.le, ">=": operator.ge, "<>": operator.ne}
_ELAPSED = re.compile(r"\[(?:h+|m+|s+)\]", re.IGNORECASE)
_FRACTION = re.compile(r"(?:([0#?,]++)L++)?[0#?]++L*+/L*+([0#?]++|N[N0]*+)")
_KINDS = {each: each for each in "0#?.,/%"} | dict.fromkeys("123456789", "N") | {"e+": "E", "e-": "E", "general": "G"}
_PLACEHOLDERS = ("0", "#", "?")
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)
_LAST_DAY = 2_958_465


class NumberFormat:
    """A format code such as `#,##0.00;(#,##0.00)`, with its sections for positive, negative and zero values."""

    def __init__(self, code: str, *, is_1904: bool = False) -> None:
        sections: list[list[str]] = [[]]
        for token in _TOKEN.findall(code if len(code) <= _MAX_CODE else ""):
            if token == ";":
                sections.append([])
            else:
                sections[-1].append(token)
        self._sections = [_FormatSection(tokens, is_1904) for tokens in sections[:3] if "@" not in tokens]
        self._is_general = code.lower() == "general" or not self._sections

    def shown(self, stored: str) -> str:
        """`stored` is the number as the file has it. A format that would hide it is passed over."""
        number = float(stored)
        # Past 15 digits there is only the noise of binary fractions, unless the number is whole.
        general = stored if len(stored) < 30 and stored.lstrip("-").isdigit() else f"{number:.15g}"
        if self._is_general or not abs(number) < 1e300:
            return general
        section, is_signed = self._section_for(number)
        if section.is_time:
            return section.time(number) or general
        text = section.number(abs(Decimal(general))).strip()
        if not text or (number and not any(map(str.isalnum, text))):
            return general
        return f"-{text}" if is_signed and number < 0 and re.search("[1-9]", text) else text

    def _section_for(self, number: float) -> tuple["_FormatSection", bool]:
        """With whether a minus is still to be added."""
        sections = self._sections
        if any(section.condition for section in sections):
            section = next((each for each in sections if not each.condition or each.condition(number)), sections[-1])
        else:
            section = sections[1 if number < 0 and len(sections) > 1 else 2 if not number and len(sections) > 2 else 0]
        # A colour alone does not survive as text.
        return section, (section is sections[0] and not section.is_for_negatives) or not section.marks_negative


class _FormatSection:
    def __init__(self, tokens: list[str], is_1904: bool) -> None:
        self.condition: Callable[[float], bool] | None = None
        if found := next(filter(None, map(_CONDITION.fullmatch, tokens)), None):
            compare, bound = _COMPARISONS[found[1]], float(found[2])
            self.condition = lambda number: compare(number, bound)
        self.is_for_negatives = found is not None and found[1] in ("<", "<=") and float(found[2]) <= 0
        self._is_1904 = is_1904
        self._is_elapsed = any(map(_ELAPSED.fullmatch, tokens))
        letters = {token.lower() for token in tokens}
        self._has_date = not letters.isdisjoint("yd") or ("m" in letters and letters.isdisjoint("hs"))
        # In a time, only the decimals of seconds are digits. In `0.00 USD`, the letters are a unit.
        first = next((token.lower() for token in tokens if token.lower() in (*"ydmhs", *_PLACEHOLDERS)), "0")
        self.is_time = self._is_elapsed or first not in _PLACEHOLDERS
        self._texts = [_literal(token) for token in tokens]
        self._kinds = "".join(_KINDS.get(token.lower(), "L") for token in tokens)
        """A character for each token: itself for a digit's place or a sign, and L for a literal."""
        ends = "".join(self._texts).strip()
        self.marks_negative = re.search(r"^[^0#?]*[-−–(▲△▼]|(?:-|CR|DR)$", ends) is not None

    def time(self, days: float) -> str | None:
        if abs(days) >= _LAST_DAY - 1462 * self._is_1904 + 0.99999 or (days < 0 and self._has_date):
            return None
        digits = min(self._kinds.count("0"), 3)
        seconds, part = divmod(round(abs(days) * 86_400 * 10**digits), 10**digits)
        decimals = f".{part:0{digits}}" if part else ""
        if self._is_elapsed or days < 0 or (days < 1 and not (self._has_date and self._is_1904)):
            return f"{'-' * (days < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimals}"
        # Excel counts a 29 February 1900.
        epoch = datetime(1904, 1, 1) if self._is_1904 else datetime(1899, 12, 31 if days < 60 else 30)
        moment = epoch + timedelta(seconds=seconds)
        text = moment.isoformat(" ") if self._has_date else moment.time().isoformat()
        return (text + decimals).removesuffix(" 00:00:00")

    def number(self, value: Decimal) -> str:
        """`value` is not negative."""
        kinds, texts = self._kinds, self._texts.copy()
        value = value.scaleb(2 * kinds.count("%"), _ROUNDING)
        if "G" in kinds:
            texts[kinds.index("G")] = f"{value:f}"
        elif fraction := _FRACTION.search(kinds):
            denominator = "".join(texts[slice(*fraction.span(2))])
            texts[slice(*fraction.span())] = [_fraction(value, denominator, is_mixed=bool(fraction[1]))]
        elif any(each in kinds for each in _PLACEHOLDERS):
            end = kinds.index("E") if "E" in kinds else len(kinds)
            point = kinds.index(".") if "." in kinds[:end] else end
            whole, decimals, powers = (
                [at for at in range(*span) if kinds[at] in _PLACEHOLDERS]
                for span in ((point,), (point, end), (end, len(kinds)))
            )
            is_grouped = False
            for commas in re.finditer(r"(?<=[0#?.]),+", kinds):
                texts[slice(*commas.span())] = [""] * len(commas[0])
                if kinds[commas.end() : commas.end() + 1] in _PLACEHOLDERS:
                    is_grouped = True
                else:  # A comma after the digits counts in thousands.
                    value = value.scaleb(-3 * len(commas[0]), _ROUNDING)
            if powers:
                value, power = _scientific(value, len(whole), len(decimals))
                texts[end] = "E-" if power < 0 else texts[end].upper().rstrip("-")
                self._fill(texts, powers, str(abs(power)))
            before, _, after = f"{_rounded(value, len(decimals)):f}".partition(".")
            for at, digit in zip(decimals, after.rstrip("0").ljust(len(decimals)), strict=True):
                texts[at] = digit.strip() or "0" * (kinds[at] == "0")
            if point < end and not any(texts[at] for at in decimals):
                texts[point] = ""
            if not whole:
                texts[min(point, len(texts) - 1)] = before.lstrip("0") + texts[min(point, len(texts) - 1)]
            self._fill(texts, whole, f"{int(before):,}" if is_grouped else before)
        return "".join(texts)

    def _fill(self, texts: list[str], places: list[int], digits: str) -> None:
        """From the right, since a telephone number has dashes between its places. The first takes all that is left."""
        for at in reversed(places):
            taken, digits = (digits, "") if at == places[0] else (digits[-1:], digits[:-1])
            texts[at] = taken or "0" * (self._kinds[at] == "0")


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:].rstrip("]").partition("-")[0]
    if len(token) > 1 and token[0] in "[_*":  # A colour, a condition or padding.
        return ""
    return token.strip('"') if token[0] == '"' else token.removeprefix("\\")


def _rounded(value: Decimal, decimals: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-decimals), context=_ROUNDING)


def _scientific(value: Decimal, step: int, decimals: int) -> tuple[Decimal, int]:
    """The power is a multiple of `step`, the count of places before the point."""
    step = max(step, 1)
    power = value.adjusted() // step * step if value else 0
    if _rounded(value.scaleb(-power), decimals) >= 10**step:
        power += step
    return value.scaleb(-power), power


def _fraction(value: Decimal, denominator: str, *, is_mixed: bool) -> str:
    if denominator[0] in _PLACEHOLDERS:
        above, below = Fraction(value).limit_denominator(10 ** len(denominator) - 1).as_integer_ratio()
    else:
        above, below = int(_rounded(value * int(denominator), 0)), int(denominator)
    whole, above = divmod(above, below) if is_mixed else (0, above)
    return f"{whole or ''} {above}/{below}".strip() if above else str(whole)
