import asyncio
import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import uvloop

from spongescrapy.errors import PageError
from spongescrapy.extractors.parsers.pool import ParserPool
from spongescrapy.extractors.parsers.process import ParserProcess
from spongescrapy.extractors.parsers.reader import LARGE_PAGE
from spongescrapy.extractors.parsers.wire import COMPOUND_FILE, ParseRequest
from tests.extractors import documents
from tests.extractors.documents import DOCX, bare_docx, pdf
from tests.support.programs import wait_for
from tests.support.project import ROOT

PDF, BYTES = "application/pdf", "application/octet-stream"
MARKDOWN = {"type": "text", "format": "markdown"}
SCAN = ParseRequest("scan", "http://port.example/", "", 2**30, 2**30, headers={"content-type": "text/html"})

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or needs an enforced memory limit")


def workers_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(child) for child in children if b"parsers.worker" in Path(f"/proc/{child}/cmdline").read_bytes()]


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_one_parse_serves_all_extractors(reader, monkeypatch):
    parses, parse = [], ParserPool.parse
    monkeypatch.setattr(ParserPool, "parse", lambda *args: parses.append(1) or parse(*args))
    search = {"type": "search", "text": "fish", "context": 0}
    three = reader({"type": "pdf", "pdf_engine": "pdfium"}, MARKDOWN, search, {"type": "feed"})
    assert three.fields(pdf("# a_", "\xaesh", title="Tides"), BYTES) == [
        {"text": "# a_\n\nfish", "pages": 2},
        {"title": "Tides", "text": "\\# a\\_\n\nfish"},
        {"index": 6, "context": "fish"},
    ]
    assert parses == [1]


def test_a_large_page_reads_as_a_small_one_does(reader):
    page = "<meta charset=latin1><title>T</title><base href=/b/><nav>n</nav><h1>T</h1><main><a href=x?\xe9>Zo\xeb</a>"
    small = f"{page} <i class=ad>Buy today</i></main>".encode("latin-1")
    forms = reader(MARKDOWN, {"type": "text", "main": False}, {"type": "pdf"}, recrawl={"ignore": [".ad"]})
    inline, pooled = forms.read(small), forms.read(small + b" " * LARGE_PAGE)
    assert inline.records[0]["text"] == "# T\n\n[Zoë](http://port.example/b/x?%E9) *Buy today*"
    assert pooled == inline
    assert forms.read(small.replace(b"Buy", b"Sell") + b" " * LARGE_PAGE).content_digest == inline.content_digest


@needs_linux
def test_the_pool_s_limits_stop_a_page_that_swamps_the_parser(reader):
    limited = reader({**MARKDOWN, "max_memory": 2**27})
    with pytest.raises(PageError, match="max_memory"):
        limited.read("".join(f"<p><b id={n}>x" for n in range(3000)))
    assert limited.fields("<p>Next" + " " * LARGE_PAGE)[0]["text"] == "Next"


def test_office_files(reader):
    both = reader(MARKDOWN, {"type": "text"}, {"type": "pdf"})
    markdown, plain = both.fields(documents.word_file(), BYTES)
    table = "| Port | Time |\n| --- | --- |\n| Oban | 6:10 |"
    assert markdown == {"title": "Tides", "text": f"## Ports\n\nHigh \\<tide>\n\n- item\n\n1. item\n2. item\n\n{table}"}
    assert plain["text"] == "Ports\n\nHigh <tide>\n\nitem\n\nitem\nitem\n\nPort\tTime\nOban\t6:10"
    assert both.fields(documents.excel_file(), "application/zip")[0]["text"] == (
        "## Tides\n\n| Port | Day | Height | Open |\n| --- | --- | --- | --- |\n"
        "| a\\|b | 2020-01-02 | 0.3 | TRUE |\n|  | 06:10:00 | 4 |\n\n## Far\n\n| corner |\n| --- |"
    )
    slides = both.fields(documents.powerpoint_file(), BYTES)[0]["text"]
    assert slides == "## First\n\n- point\n  - detail\n\nSay this\n\n## Second"
    edited = (
        "<w:sdt><w:p><w:del><w:r><w:t>old</w:t></w:r></w:del><w:ins><w:r><w:t>new</w:t></w:r></w:ins></w:p></w:sdt>"
    )
    assert both.fields(bare_docx(edited), DOCX)[0]["text"] == "new"
    assert both.fields(documents.zipped({"backup/word/document.xml": ""}), "application/zip") == []


def test_a_bad_document_gets_a_plain_reason_and_hurts_no_other(reader):
    text = reader({"type": "text", "max_bytes": 200_000})
    cases = [
        (b"%PDF-1.4 and no more", PDF, "the PDF is damaged"),
        (b"<html>Sorry", PDF, "not a PDF"),
        (b"", PDF, "not a PDF"),
        (documents.locked_pdf(), PDF, "the PDF is encrypted"),
        (pdf("a") + b" " * 200_000, PDF, "max_bytes is 200,000"),
        (bare_docx("<w:p/>")[:-30], DOCX, "damaged or cut short"),
        (bare_docx("<w:p>"), DOCX, "the Office file is damaged"),
        (bare_docx(" " * 20_000_000), DOCX, "unpacks to more than max_bytes"),
        (COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), DOCX, "the Office file is encrypted"),
    ]

    async def all_at_once():
        readings = [text.reading(body, content_type) for body, content_type, _ in cases]
        return await asyncio.gather(*readings, text.reading(pdf("Good"), PDF), return_exceptions=True)

    *errors, good = uvloop.run(all_at_once())
    assert good.records[0]["text"] == "Good"
    assert [error.kind for error in errors] == ["extractor text"] * len(cases)
    assert [
        (said, error.detail) for error, (*_, said) in zip(errors, cases, strict=True) if said not in error.detail
    ] == []


@needs_linux
def test_time_and_memory_limits(reader):
    limited = reader(
        {"type": "pdf", "max_seconds": 1.5, "urls": "slow"}, {"type": "pdf", "max_memory": 2**27, "urls": "big"}
    )

    async def together():
        slow = limited.reading(documents.slow_pdf(), PDF, url="http://a.example/slow")
        big = limited.reading(pdf("", stream=b" " * 2**27), PDF, url="http://a.example/big")
        good = limited.reading(pdf("Good"), PDF, url="http://a.example/big")
        return await asyncio.gather(slow, big, good, return_exceptions=True)

    slow, big, good = uvloop.run(together())
    assert "longer than max_seconds" in slow.detail
    assert "more than max_memory" in big.detail
    assert good.records[0]["text"] == "Good"


@needs_linux
def test_a_worker_s_life(reader):
    pdfs = reader({"type": "pdf"})
    pdfs.read("<p>")
    assert workers_of(os.getpid()) == []
    pdfs.read(pdf("a"), PDF)
    [first] = workers_of(os.getpid())
    os.kill(first, signal.SIGINT)
    pdfs.read(pdf("a"), PDF)
    assert workers_of(os.getpid()) == [first]

    async def interrupted(interrupt):
        await pdfs.reading(pdf("a"), PDF)
        task = asyncio.create_task(pdfs.reading(documents.slow_pdf(), PDF))
        await asyncio.sleep(0.05)
        interrupt(task)
        await task

    with pytest.raises(PageError, match="the parser died"):
        pdfs.runner.run(interrupted(lambda task: os.kill(first, signal.SIGKILL)))
    with pytest.raises(asyncio.CancelledError):
        pdfs.runner.run(interrupted(asyncio.Task.cancel))
    assert workers_of(os.getpid()) == []
    with pytest.raises(PageError):
        pdfs.runner.run(interrupted(lambda task: pdfs.extraction.close()))
    assert workers_of(os.getpid()) == []


@needs_linux
def test_the_pages_that_wait_behind_one_that_kills_its_worker_are_read_by_another(reader):
    pages = reader({"type": "text"})
    bodies = [f"<p>page {number} " + "word " * 20_000 for number in range(8)]

    async def read_all():
        await pages.reading(bodies[0])
        os.kill(worker := workers_of(os.getpid())[0], signal.SIGSTOP)
        tasks = asyncio.gather(*map(pages.reading, bodies), return_exceptions=True)
        await asyncio.sleep(0)
        os.kill(worker, signal.SIGKILL)
        return await tasks

    results = pages.runner.run(read_all())
    [failed] = [number for number, each in enumerate(results) if isinstance(each, PageError)]
    assert "the parser died" in str(results[failed])
    texts = [each.records[0]["text"][:6] for each in results if not isinstance(each, PageError)]
    assert texts == [f"page {number}" for number in range(8) if number != failed]


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_a_page_that_was_answered_is_not_blamed_for_its_worker_s_death(run):
    async def ask_past_a_death():
        process = ParserProcess()
        await process.ask(SCAN, b"<p>", 60)
        process._transport.pause_reading()
        answered = process.ask(SCAN, b"<title>Tides</title>", 60)
        while not select.select([process._socket], [], [], 0)[0]:
            await asyncio.sleep(0.01)
        process._process.kill()
        process._process.wait()
        with pytest.raises(EOFError):
            await process.ask(SCAN, b"<p>", 60)
        return await answered

    assert run(ask_past_a_death())["contents"]["title"] == "Tides"


def test_a_page_is_not_blamed_for_the_time_that_the_crawl_stood_still():
    async def ask_and_stand_still():
        process, loop = ParserProcess(), asyncio.get_running_loop()
        answer = process.ask(SCAN, b"<title>Tides</title>" + b"<p>words" * 200_000, 60)
        clock = loop.time
        loop.time = lambda: clock() + 3600
        try:
            return await answer
        finally:
            process.close()

    assert asyncio.run(ask_and_stand_still())["contents"]["title"] == "Tides"


@needs_linux
def test_no_document_is_blamed_for_a_worker_that_does_not_start(reader, monkeypatch, tmp_path):
    pdfs = reader({"type": "pdf"})
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])  # As a user's settings may add it: not as text.
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", shutil.which("false"))
        with pytest.raises(PageError, match="the parser could not run: its process did not start"):
            pdfs.read(pdf("a"), PDF)

    async def kill_the_first():
        task = asyncio.create_task(pdfs.reading(pdf("a"), PDF))
        await asyncio.sleep(0)
        os.kill(workers_of(os.getpid())[0], signal.SIGKILL)
        return await task

    assert pdfs.runner.run(kill_the_first()).records[0]["text"] == "a"


@needs_linux
def test_a_busy_worker_dies_with_its_parent():
    program = """
import asyncio, pathlib
from tests.extractors.conftest import Reader
from tests.extractors.documents import pdf, slow_pdf
reader, slow = Reader(pathlib.Path(), [{"type": "pdf"}]), slow_pdf()
async def main():
    await reader.reading(pdf("a"))
    asyncio.get_running_loop().call_later(0.3, lambda: print(flush=True))
    await reader.reading(slow)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        [worker] = workers_of(parent.pid)
        parent.kill()
    assert wait_for(lambda: not is_running(worker), 10)
