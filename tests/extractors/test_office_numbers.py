import random

import openpyxl
import pptx
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from spongescrapy.extractors.parsers import office
from spongescrapy.extractors.parsers.number_formats import NumberFormat
from spongescrapy.extractors.parsers.wire import ParseRequest
from tests.extractors.documents import bare_docx, saved, zipped


def text_of(body, form="text"):
    return office.parse(body, ParseRequest("office", "http://port.example/", "", 10**8, 2**30))[form]


@pytest.mark.parametrize(
    ("stored", "code", "shown"),
    [
        ("0.125", "0.0%", "12.5%"),
        ("0.07", "0%", "7%"),
        ("12.5", '0.0"%"', "12.5%"),
        ("1234567.5", "#,##0.00", "1,234,567.50"),
        ("2.675", "0.00", "2.68"),
        ("-0.001", "0.00", "0.00"),
        ("0.5", "#.##", "0.5"),
        ("3", "0.##", "3"),
        ("12.5", ".00", "12.50"),
        ("501", "00000", "00501"),
        ("5551234567", "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        ("-1234.5", '"$"#,##0.00', "-$1,234.50"),
        ("-1234.5", r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "$(1,234.50)"),
        ("-5", "0;[Red]0", "-5"),
        ("-5", '0 "m-2";0 "m-2"', "-5 m-2"),
        ("-5", "[<0](0);0", "(5)"),
        ("1234.5", "0.00 USD", "1234.50 USD"),
        ("9.5", r"#,##0.00\ [$€-407]", "9.50 €"),
        ("2500000", '[>=1000000]0.0,,"M";[>=1000]0,"K";0', "2.5M"),
        ("0.000123", "0.00E+00", "1.23E-04"),
        ("99999", "0.0E+00", "1.0E+05"),
        ("12345", "##0.0E+0", "12.3E+3"),
        ("2.75", "# ?/?", "2 3/4"),
        ("2.5", "# ??/16", "2 8/16"),
        ("2.5", "?/?", "5/2"),
        ("3", 'General" days"', "3 days"),
        ("3", ";;;", "3"),
        ("3.5", "@", "3.5"),
        ("1234567890123456", "General", "1234567890123456"),
        ("0.30000000000000004", "General", "0.3"),
        ("43832", "[$-409]mmm-yy;@", "2020-01-02"),
        ("43832.25", "d/m/yy h:mm AM/PM", "2020-01-02 06:00:00"),
        ("59", "d-mmm", "1900-02-28"),
        ("2958465", "d-mmm", "9999-12-31"),
        ("1.5", "[h]:mm", "36:00:00"),
        ("1.5", "h:mm", "12:00:00"),
        ("0.000712384259259", "mm:ss.00", "00:01:01.55"),
        ("-1", "d-mmm", "-1"),
    ],
)
def test_a_cell_reads_as_it_is_shown(stored, code, shown):
    assert NumberFormat(code).shown(stored) == shown


def test_no_format_code_fails_or_hides_a_number():
    chance = random.Random(1)
    tokens = [*'00##?.,;%/ -1"\\_*[]dhs@', "E+", "General", "[<5]", "[h]"]
    for _ in range(5000):
        code = "".join(chance.choices(tokens, k=chance.randrange(9)))
        stored = chance.choice(["0", "-1.5", "1e299", "1e-300", "0.999", "2958465.9999999", "12345", "INF"])
        assert NumberFormat(code, is_1904=chance.random() < 0.5).shown(stored), code


def test_a_workbook_s_formats_and_exponents():
    book = openpyxl.Workbook()
    book.active.append([0.125, 0.5, CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"))])
    book.active["A1"].number_format, book.active["B1"].number_format = "0.0%", "0%"
    assert text_of(saved(book)) == "Sheet\n\n12.5%\t50%\t10^6"


def run(text, alignment=None):
    properties = f"<w:rPr><w:vertAlign w:val='{alignment}script'/></w:rPr>" if alignment else ""
    return f"<w:r>{properties}<w:t>{text}</w:t></w:r>"


def math(name, **parts):
    inside = (f"<w:{role}>{text if text.startswith('<') else run(text)}</w:{role}>" for role, text in parts.items())
    return f"<w:{name}>{''.join(inside)}</w:{name}>"


@pytest.mark.parametrize(
    ("paragraph", "text"),
    [
        (run("10") + run("-", "super") + run("3 ", "super") + run("m"), "10^-3 m"),
        (run("2") + run("n+1", "super") + run(", 1") + run("st", "super"), "2^(n+1), 1st"),
        (run("H") + run("2", "sub") + run("O 101") + run("2", "sub") + run("5"), "H2O 101_2 5"),
        (
            "<w:r><w:sym w:font='Symbol' w:char='F02D'/><w:t>3</w:t><w:sym w:font='Symbol' w:char='F0B4'/></w:r>"
            + run("4"),
            "−3×4",
        ),
        (f"<w:oMath>{math('f', num='3', den='4')}{run('×')}{math('sSup', e='10', sup='6')}</w:oMath>", "3/4×10^6"),
        (f"<w:oMath>{run('2')}{math('f', num='1', den='2')}</w:oMath>", "2 1/2"),
        (f"{run('2')}<w:oMath>{math('f', num='1', den='2')}</w:oMath>{run('.')}", "2 1/2."),
        (f"<w:oMath>{math('f', num='a+1', den='2b')}{run('3')}</w:oMath>", "((a+1)/(2b))3"),
        (f"<w:oMath>{math('sSup', e=math('f', num='1', den='2'), sup='2')}{run('5')}</w:oMath>", "(1/2)^2 5"),
        (f"<w:oMath>{run('2')}{math('rad', deg='3', e='8')}{math('rad', e='9')}</w:oMath>", "2(8)^(1/3)√(9)"),
        (f"<w:oMath>{math('nary', sub='0', sup='1', e=math('d', e='x'))}</w:oMath>", "∫_0^1 (x)"),
        (f"<w:oMath><w:m>{math('mr', e='1') * 2}</w:m></w:oMath>", "1; 1"),
    ],
    ids=lambda value: value[-12:],
)
def test_numbers_in_word(paragraph, text):
    assert text_of(bare_docx(f"<w:p>{paragraph}</w:p>")) == text


def test_a_word_list_keeps_its_numbers():
    item = "<p><pPr><numPr><numId val='1'/></numPr></pPr><r><t>Rule</t></r></p>"
    scheme = "<abstractNum abstractNumId='0'><lvl ilvl='0'><start val='7'/></lvl></abstractNum>"
    parts = {
        "word/document.xml": f"<document>{item * 2}</document>",
        "word/_rels/document.xml.rels": "<r><Relationship Id='1' Type='a/numbering' Target='n.xml'/></r>",
        "word/n.xml": f"<n>{scheme}<num numId='1'><abstractNumId val='0'/></num></n>",
    }
    assert text_of(zipped(parts), "markdown") == "7. Rule\n8. Rule"


def test_numbers_in_powerpoint():
    show = pptx.Presentation()
    paragraph = show.slides.add_slide(show.slide_layouts[5]).shapes.title.text_frame.paragraphs[0]
    for text, baseline in (("10", "0"), ("6", "30000"), (" 11", "0"), ("2", "-25000")):
        added = paragraph.add_run()
        added.text = text
        added.font._element.set("baseline", baseline)
    assert text_of(saved(show)) == "10^6 11_2"
    fraction = math("f", num="3", den="4")
    item = f"<w:p><w:pPr><w:buAutoNum startAt='4'/></w:pPr><w:m><w:oMath>{fraction}</w:oMath></w:m></w:p>"
    slide = f"<w:sld xmlns:w='urn:w'><w:sp>{item * 2}</w:sp></w:sld>"
    assert (
        text_of(zipped({"ppt/presentation.xml": "<p/>", "ppt/slides/slide1.xml": slide}), "markdown")
        == "4. 3/4\n5. 3/4"
    )
