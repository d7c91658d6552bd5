"""PDF and Office files for the tests."""

import datetime
import io
import zipfile
import zlib

import docx
import openpyxl
import pptx

DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def pdf(*pages, title="", trailer="", stream=None, font="/BaseFont/Helvetica"):
    """One page for each text. `stream` replaces what the pages draw."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 612 792]>>".encode(),
        f"<</Type/Font/Subtype/Type1{font}>>".encode(),
    ]
    for text in pages:
        drawn = zlib.compress(stream or f"BT /F1 12 Tf 72 700 Td ({text}) Tj ET".encode("latin-1"), 1)
        objects.append(
            b"<</Type/Page/Parent 2 0 R/Contents %d 0 R/Resources<</Font<</F1 3 0 R>>>>>>" % (len(objects) + 2)
        )
        objects.append(b"<</Length %d/Filter/FlateDecode>>\nstream\n%b\nendstream" % (len(drawn), drawn))
    if title:
        objects.append(f"<</Title({title})>>".encode())
        trailer += f"/Info {len(objects)} 0 R"
    body, table = b"%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    return body + f"{table}trailer\n<</Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def slow_pdf():
    return pdf("", stream=b"q Q " * 20_000_000)


def locked_pdf():
    keys = f"/O<{'11' * 32}>/U<{'22' * 32}>"
    return pdf("Secret", trailer=f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4{keys}>>")


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def bare_docx(body):
    return zipped({"word/document.xml": f"<w:document xmlns:w='urn:w'><w:body>{body}</w:body></w:document>"})


def word_file():
    document = docx.Document()
    document.core_properties.title = "Tides"
    document.add_heading("Ports", 2)
    document.add_paragraph("High ").add_run("<tide>").bold = True
    for style in ("List Bullet", "List Number", "List Number"):
        document.add_paragraph("item", style)
    table = document.add_table(2, 2)
    for place, text in enumerate(["Port", "Time", "Oban", "6:10"]):
        table.cell(*divmod(place, 2)).text = text
    return saved(document)


def excel_file():
    workbook = openpyxl.Workbook()
    workbook.active.title = "Tides"
    workbook.active.append(["Port", "Day", "Height", "Open"])
    workbook.active.append(["a|b", datetime.date(2020, 1, 2), 0.1 + 0.2, True])
    workbook.active.append([None, datetime.time(6, 10), 4])
    workbook.create_sheet("Far")["XFD1048576"] = "corner"
    return saved(workbook)


def powerpoint_file():
    show = pptx.Presentation()
    for title in ("Second", "First"):
        slide = show.slides.add_slide(show.slide_layouts[1])
        slide.shapes.title.text = title
    slide.placeholders[1].text = "point\ndetail"
    slide.placeholders[1].text_frame.paragraphs[1].level = 1
    slide.notes_slide.notes_text_frame.text = "Say this"
    order = show.element.sldIdLst
    order.append(order[0])
    return saved(show)


def saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()
