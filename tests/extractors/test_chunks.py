import io
import random
import re

import docx
import pytest

from spongescrapy.extractors.conversion.blocks import without_links
from tests.extractors.documents import pdf

WORDS = ["tide", "harbour", "rope", "berth", "anchor", "a", "of", "lighthouse", "mooring", "swell"]


def paragraph(rng):
    clauses = (" ".join(rng.choices(WORDS, k=rng.randint(3, 9))) + rng.choice(".,.") for _ in range(rng.randint(1, 6)))
    return " ".join(clauses)


def texts_by_id(chunks, body):
    records = chunks.read(body).records
    assert len({record["id"] for record in records}) == len(records)
    return {record["id"]: record["text"] for record in records}


def test_a_chunk_has_its_headings_and_anchor(reader):
    body = (
        "<title>T</title><p>Lead.</p><h1 id=top>Port <em>guide</em></h1>"
        "<section id=fees><span id=old></span><h2>Fees_<a href=#fees>¶</a></h2>"
        "<p>Ten.</p><h3>Late</h3><p>More.</p></section>"
        "<a name=maps></a><h2>Maps</h2><h2><a id=end></a>End</h2><p>Bye.</p>"
    )
    assert [tuple(chunk.values()) for chunk in reader("chunks").fields(body)] == [
        ("T", "Lead.", [], None),
        ("T", "## Fees\\_\n\nTen.", ["Port guide", "Fees_"], "fees"),
        ("T", "### Late\n\nMore.", ["Port guide", "Fees_", "Late"], "fees"),
        ("T", "## Maps", ["Port guide", "Maps"], "maps"),
        ("T", "## End\n\nBye.", ["Port guide", "End"], "end"),
    ]


def test_a_term_stays_with_its_definition_and_gives_the_anchor(reader):
    terms = "".join(f"<dt id={name}>{name}<dd>{'word ' * 12}" for name in ("ebb", "flow", "neap"))
    chunks = reader({"type": "chunks", "max_chars": 100, "format": "text"}).fields(f"<h1>Terms</h1><dl>{terms}")
    assert [(chunk["anchor"], chunk["text"].count("word")) for chunk in chunks] == [
        ("ebb", 12),
        ("flow", 12),
        ("neap", 12),
    ]


def test_a_term_is_not_put_behind_the_rest_of_another_definition(reader):
    terms = "".join(f"<dt id=t{n}>t{n}<dd><p>{'long ' * 17}end.<p>More{',' * n} here." for n in range(12))
    chunks = reader({"type": "chunks", "max_chars": 100, "format": "text"}).fields(
        f"<dl>{terms}<dt id=t12>t12<dd>Last."
    )
    anchors = {term: chunk["anchor"] for chunk in chunks for term in re.findall(r"t\d+", chunk["text"])}
    assert anchors == {f"t{n}": f"t{n}" for n in range(13)}


def test_a_label_stays_with_what_follows(reader):
    terms = "".join(f"<dt>name<dd>{'word ' * 12}{',' * n}end." for n in range(12))
    chunks = reader({"type": "chunks", "max_chars": 100}).fields(f"<dl>{terms}")
    assert [(chunk["text"][:8], chunk["text"][-4:]) for chunk in chunks] == [("**name**", "end.")] * 12


def test_code_and_tables_are_whole_or_else_each_part_reads_alone(reader):
    chunks = reader({"type": "chunks", "max_chars": 120})
    code = "a = 1\n\n# no heading\n" + "b = 2\n" * 14 + "c"
    assert f"```\n{code}\n```" in [
        chunk["text"] for chunk in chunks.fields(f"<h1>A long heading</h1><pre>{code}</pre>")
    ]
    lines = [f"    line({n})" for n in range(60)]
    parts = [chunk["text"].split("\n") for chunk in chunks.fields("<pre class=lang-c>" + "\n".join(lines))]
    assert {(part[0], part[-1]) for part in parts} == {("```c", "```")}
    assert [line for part in parts for line in part[1:-1]] == lines
    rows = "".join(f"<tr><td>{n}<td>x" for n in range(50))
    parts = [chunk["text"].split("\n") for chunk in chunks.fields(f"<table><tr><th>N<th>V{rows}")]
    assert {part[0] for part in parts} == {"| N | V |"}
    assert [row for part in parts for row in part[2:]] == [f"| {n} | x |" for n in range(50)]


@pytest.mark.parametrize("limit", [20, 90, 700])
def test_no_chunk_is_too_long_and_no_character_is_lost(reader, limit):
    rng, chunks = random.Random(limit), reader({"type": "chunks", "max_chars": limit, "format": "text", "main": False})
    for _ in range(20):
        kinds = [paragraph(rng), "潮汐。" * rng.randint(1, 90), "x" * rng.randint(1, 900), paragraph(rng) * 5]
        blocks = rng.choices(kinds, k=3)
        body = "<meta charset=utf-8>" + "".join(rng.choice(["<p>{}</p>", "<ul><li>{}</ul>"]).format(b) for b in blocks)
        texts = list(texts_by_id(chunks, body).values())
        assert all(0 < len(text) <= limit for text in texts)
        assert "".join("".join(texts).split()) == "".join("".join(blocks).split())


def test_ids_outlast_changes_to_other_sections(reader):
    chunks = reader("chunks")
    a, b, c, d = (f"<h2>{name}</h2><p>On {name}.</p><h3>Example</h3><p>Of {name}.</p>" for name in "abcd")
    first, second, third = (f"<h2 id=note-{{}}>Note</h2><p>The {n} note.</p>" for n in ("first", "second", "third"))
    before = texts_by_id(chunks, (a + b + c + first + second).format(1, 2))
    after = texts_by_id(chunks, (d + third + c + second + a + first + b).format(1, 2, 3))
    assert before.items() < after.items()


@pytest.mark.parametrize("separator", ["<p>", " "])
def test_an_edited_word_changes_one_chunk(reader, separator):
    rng, chunks = random.Random(1), reader({"type": "chunks", "max_chars": 800})
    body = "<h1>Log</h1><p>" + separator.join(paragraph(rng) for _ in range(40))
    before, counts = texts_by_id(chunks, body), []
    for word in rng.sample(list(re.finditer("|".join(WORDS[:5]), body)), 60):
        after = texts_by_id(chunks, body[: word.start()] + "breakwater" + body[word.end() :])
        counts.append(len(after.items() - before.items()))
    # A chunk that was full must give way.
    assert counts.count(1) >= 54
    assert max(counts) <= 4 < len(before)


@pytest.mark.parametrize(
    ("format", "text"), [("markdown", "## Fees \\[new\\]\n\nTen."), ("text", "Fees [new]\n\nTen.")]
)
def test_a_word_file_is_cut_at_its_headings(reader, format, text):
    document, file = docx.Document(), io.BytesIO()
    document.add_heading("Port", 1)
    document.add_paragraph("Welcome.")
    document.add_heading("Fees [new]", 2)
    document.add_paragraph("Ten.")
    document.save(file)
    _, fees = reader({"type": "chunks", "format": format}).fields(file.getvalue(), "application/octet-stream")
    assert (fees["text"], fees["headings"], fees["anchor"]) == (text, ["Port", "Fees [new]"], None)


def test_a_word_file_s_links_can_be_left_out():
    markdown = "[a `]` b](http://h.example/\\(1\\)) `[c](d)` \\[e](f) ![g](http://h.example/)"
    assert without_links(markdown) == "a `]` b `[c](d)` \\[e](f) g"


def test_a_pdf_is_cut_between_its_paragraphs(reader):
    chunks = reader({"type": "chunks", "max_chars": 30}).fields(
        pdf("All boats must report.", "Fees are due."), "application/pdf"
    )
    assert [(chunk["text"], chunk["headings"]) for chunk in chunks] == [
        ("All boats must report.", []),
        ("Fees are due.", []),
    ]


def test_markdown_and_plain_files(reader):
    chunks, source = (
        reader("chunks"),
        "# The [`port`](x) *guide*\r\nHello.\r\n\r\n```sh\r\n# a comment\r\n\r\nls\r\n```\r\n## B\r\nBye.",
    )
    assert [chunk["headings"] for chunk in chunks.fields(source, "text/markdown")] == [
        ["The port guide"],
        ["The port guide", "B"],
    ]
    assert [chunk["headings"] for chunk in chunks.fields(source, "text/plain")] == [[]]


def test_a_large_page_gives_the_same_chunks_from_the_pool(reader):
    both, body = reader("chunks", "text"), "<h1 id=a>A</h1><p>One.</p><h2>B</h2><p>Two.</p>"
    assert both.read(body + f"<!--{' ' * 9000}-->").records == both.read(body).records


def test_the_headings_of_a_markdown_file(reader):
    body = "---\ntitle: a\n# a comment\n---\nTides\n=====\n\nOne.\n\n## A 2*3 *grid* ##\n\nTwo.\n\nEbb\n---\nThree."
    chunks = reader("chunks").fields(body, "text/markdown")
    assert [chunk["headings"] for chunk in chunks] == [[], ["Tides"], ["Tides", "A 2*3 grid"], ["Tides", "Ebb"]]
