import random

import pytest

from spongescrapy.extractors.parsers import pdfium, pdfminer
from spongescrapy.extractors.parsers.pool import ParserPool
from spongescrapy.extractors.parsers.wire import DocumentError
from tests.extractors.documents import locked_pdf, pdf

both_engines = pytest.mark.parametrize("engine", [pdfium, pdfminer], ids=["pdfium", "pdfminer"])
SMALL, LARGE = "/F1 8 Tf", "/F1 12 Tf"


def text_of(engine, drawing, **how):
    stream = f"BT {LARGE} 14 TL 72 700 Td {drawing} ET".encode("latin-1")
    return engine.parse(pdf("", stream=stream, **how), None)["text"]


def lines(*texts):
    return " T* ".join(f"({text}) Tj" for text in texts)


def font_with(**letters):
    """Each keyword's first character is drawn for the character that is its value."""
    names = " ".join(f"{ord(code[0])} /uni{ord(letter):04X}" for code, letter in letters.items())
    widths = f"/FirstChar 0/LastChar 126/Widths[{' 500' * 127}]"
    descriptor = "/FontDescriptor<</FontName/Plain/Flags 32/FontBBox[0 -200 600 800]/Ascent 800/Descent -200>>"
    return f"/BaseFont/Plain{widths}{descriptor}/Encoding<</BaseEncoding/WinAnsiEncoding/Differences[{names}]>>"


@both_engines
@pytest.mark.parametrize(
    ("drawing", "text"),
    [
        (lines("Report to the har-", "bour master."), "Report to the harbour master."),
        (lines("Open on days 10-", "20 of May."), "Open on days 10-20 of May."),
        (
            lines("It was the COVID-", "19 year of Anglo-", "Saxon studies."),
            "It was the COVID-19 year of Anglo-Saxon studies.",
        ),
        (lines("A well-known and well-", "known port."), "A well-known and well-known port."),
        (lines("Both the pre-", "and post-war years."), "Both the pre- and post-war years."),
        (lines("The sum is 5 -", "3 in all."), "The sum is 5 -\n3 in all."),
        (f"(It holds 10) Tj {SMALL} 4 Ts (6) Tj {LARGE} 0 Ts ( litres) Tj", "It holds 10^6 litres"),
        (f"(10) Tj {SMALL} 13.4 5 Td (-3) Tj {LARGE} 7.2 -5 Td (2) Tj", "10^-3 2"),
        (f"(2) Tj {SMALL} 4 Ts (n+1) Tj", "2^(n+1)"),
        (f"(the 21) Tj {SMALL} 4 Ts (st) Tj", "the 21st"),
        (f"(H) Tj {SMALL} 8.7 -3 Td (2) Tj {LARGE} 4.5 3 Td (O or 101) Tj {SMALL} 46.7 -3 Td (2) Tj", "H2O or 101_2"),
        (f"{SMALL} 4 Ts (1) Tj {LARGE} 0 Ts (12 boats) Tj", "1 12 boats"),
        ("0 1 -1 0 300 100 Tm " + lines("Berth fees for", "the summer"), "Berth fees for\nthe summer"),
        ("0 -1 1 0 300 600 Tm " + lines("Berth fees for", "the summer"), "Berth fees for\nthe summer"),
        ("-1 0 0 -1 300 600 Tm (Berth ) Tj (fees ) Tj (due) Tj", "Berth fees due"),
        ("0 -1 1 0 300 600 Tm (Berth ) Tj (fees) Tj T* (are due ) Tj (now) Tj", "Berth fees\nare due now"),
        (f"(Add 2) Tj {SMALL} 32.5 5 Td (3) Tj 0 -9 Td (4) Tj {LARGE} 9 4 Td (cups) Tj", "Add 2 3/4 cups"),
        ("-1 0 0 -1 300 600 Tm (Berth fees) Tj", "Berth fees"),
        ("0.7 0.7 -0.7 0.7 100 100 Tm (Draft copy) Tj", "Draft copy"),
        ("(Bill 1100) Tj 0.3 0 Td (Bill 1100) Tj 0 0.3 Td (Bill 1100) Tj", "Bill 1100"),
        ("[(1) 536 (1) (0) 536 (0) (0) 536 (0)] TJ", "100"),
        (
            f"{lines('First line', 'and second')} 0.3 14 Td {lines('First line', 'and second')}",
            "First line\nand second",
        ),
        ("0 -600 Td (The foot) Tj 0 300 Td (The body) Tj 0 300 Td (The head) Tj", "The head\n\nThe body\n\nThe foot"),
        ("(an) Tj 3 Tc (yr) Tj 0 Tc 26.3 0 Td (ope) Tj", "any rope"),
        (r"[(M) (\310) 444 (uller)] TJ", "Müller"),
    ],
)
def test_the_text_reads_as_the_page_does(engine, drawing, text):
    assert text_of(engine, drawing) == text


@both_engines
def test_columns_are_read_one_after_the_other(engine):
    left, right = (["Left words here"] * 3, ["Right words here"] * 3)
    text = text_of(engine, f"{lines(*left)} 250 28 Td {lines(*right)}")
    assert text == "\n".join(left) + "\n\n" + "\n".join(right)


@both_engines
def test_a_line_that_is_drawn_backwards(engine):
    assert text_of(engine, "30 0 Td (fees) Tj -30 0 Td (Port) Tj").split() == ["Port", "fees"]


@both_engines
def test_the_next_cell_of_a_table_is_no_index(engine):
    assert text_of(engine, "(34) Tj 16.5 -6 Td (5) Tj").split() == ["34", "5"]


def test_a_space_with_no_width_parts_no_word():
    assert text_of(pdfminer, "[(Ha) ( ) 278 (fen)] TJ") == "Hafen"


def test_spaced_letters_stay_a_word():
    assert text_of(pdfium, "3 Tc (HARBOUR 2024) Tj") == "HARBOUR 2024"


@both_engines
def test_glyphs_that_the_font_does_not_name(engine):
    assert text_of(engine, r"(\001 The \014rst 1\0015) Tj", font=font_with()) == "The first 1\ufffd5"


@both_engines
def test_hebrew_is_in_reading_order_and_its_numbers_keep_their_value(engine):
    font = font_with(a="א", b="ב", c="ג", d="ד")
    assert text_of(engine, "(.dcb 12.5% cba) Tj", font=font) == "אבג 12.5% בגד."
    assert text_of(engine, "(The sign cb ba is 12) Tj".replace("sign", "hint"), font=font) == "The hint אב בג is 12"


@both_engines
def test_a_soft_hyphen(engine):
    assert text_of(engine, lines("At Z5 the harZ", "bour froze"), font=font_with(Z="\xad")) == "At -5 the harbour froze"


@both_engines
def test_a_locked_or_cut_file_is_refused(engine):
    with pytest.raises(DocumentError, match="needs a password"):
        engine.parse(locked_pdf(), None)
    with pytest.raises(DocumentError, match="cut short"):
        engine.parse(pdf("One", "Two", "Three")[:-400], None)


def test_no_placing_of_glyphs_loses_one():
    chance = random.Random(1)
    for _ in range(150):
        letters = chance.sample("abcdefghijklmnopqrstuvwxyz0123456789", 12)
        moves = (
            f"/F1 {chance.choice([6, 9, 12])} Tf {chance.uniform(-9, 15):.1f} {chance.choice([0, 0, 4, -4, -14])} Td"
            for _ in letters
        )
        drawing = " ".join(f"{move} ({letter}) Tj" for move, letter in zip(moves, letters, strict=True))
        for engine in (pdfium, pdfminer):
            assert sorted(filter(str.isalnum, text_of(engine, drawing))) == sorted(letters), drawing


def test_each_extractor_has_its_engine(reader, monkeypatch):
    parsers, parse = [], ParserPool.parse
    monkeypatch.setattr(ParserPool, "parse", lambda *args: parsers.append(args[2]) or parse(*args))
    spaced = pdf("", stream=b"BT /F1 12 Tf 72 700 Td 3 Tc (PORT) Tj ET")
    records = reader("text", "pdf", {"type": "text", "pdf_engine": "pdfminer"}).fields(spaced, "application/pdf")
    assert [record["text"] for record in records] == ["PORT", "P O R T", "P O R T"]
    assert parsers == ["pdfium", "pdfminer"]
