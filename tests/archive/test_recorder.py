import gzip
import random
import tracemalloc
from dataclasses import replace

import pytest
from pydantic import ValidationError

from spongescrapy.archive.recorder import FetchedExchange, WarcRecorder
from spongescrapy.errors import WriterError
from spongescrapy.job.schema import Job
from spongescrapy.writers.warc import WarcWriter
from tests.archive.support import ORIGIN, exchange


def kinds(archive):
    return [record.kind for record in archive.records("response", "revisit")]


def test_only_a_job_with_the_writer_has_a_recorder(archive):
    assert WarcRecorder.for_job(Job(), archive.folder, archive.frontier, "w") is None


def test_an_exchange_is_stored_byte_for_byte(archive):
    sent = exchange("/a", gzip.compress(b"tide"), headers={"Content-Encoding": "gzip", "x-ODD": " caf\xe9"})
    [stored] = archive.run(sent, info={"operator": "Harbour\r\nWARC-Type: office"})
    [info], [request], [response] = map(archive.records, ("warcinfo", "request", "response"))
    text = gzip.decompress(archive.files()[0].read_bytes())
    assert text.startswith(b"WARC/1.1\r\n")
    assert sent.response_head + sent.payload + b"\r\n\r\n" in text
    assert sent.request_head + b"\r\n\r\n" in text
    assert b"operator: Harbour WARC-Type: office\r\n" in info.body
    assert info.warc["WARC-Filename"] == archive.files()[0].name
    assert archive.files()[0].name.startswith("tide-tables-")
    assert request.warc["WARC-Concurrent-To"] == response.warc["WARC-Record-ID"] == stored.capture.record_id
    assert request.warc["WARC-Date"] == response.warc["WARC-Date"] == stored.capture.date
    assert response.warc["WARC-IP-Address"] == "192.0.2.1"


def test_an_unknown_request_gets_no_record(archive):
    archive.run(replace(exchange("/a", b"a"), request_head=b""))
    assert [record.kind for record in archive.records("request", "response")] == ["response"]


@pytest.mark.parametrize("method", [b"HEAD", b"POST", b"OPTIONS", b"DELETE"])
def test_an_answer_to_another_method_does_not_stand_in_for_the_page(archive, method):
    scripted = replace(exchange("/a", b"{}"), request_head=method + b" /a HTTP/1.1\r\n\r\n")
    _, stored = archive.run(exchange("/a", b"page"), scripted)
    assert stored == (None, "unwritten:method")
    assert [record.body for record in archive.records("response", "revisit")] == [b"page"]


def test_an_equal_payload_is_a_revisit_in_one_commit_and_across_workers(archive):
    first, second = archive.run(exchange("/a", b"same"), exchange("/b", b"same"))
    [third] = archive.run(exchange("/c", b"same", headers={"ETag": "c"}), worker="other")
    assert first.capture == second.capture == third.capture
    assert [first.annotation, third.annotation] == [None, "duplicate:digest"]
    assert kinds(archive) == ["response", "revisit", "revisit"]
    revisit = archive.records("revisit")[-1]
    assert revisit.warc["WARC-Profile"].endswith("/1.1/revisit/identical-payload-digest")
    assert revisit.warc["WARC-Refers-To-Target-URI"] == f"{ORIGIN}/a"
    assert revisit.warc["WARC-Refers-To"] == first.capture.record_id
    assert (revisit.http["ETag"], revisit.body, revisit.warc["WARC-Truncated"]) == ("c", b"", "length")


def test_a_304_is_an_empty_revisit_of_the_original(archive):
    _, copy = archive.run(exchange("/a", b"same"), exchange("/b", b"same"))
    [again] = archive.run(FetchedExchange(exchange("/b", status=304), copy.capture))
    revisit = archive.records("revisit")[-1]
    assert again.capture == copy.capture
    assert revisit.warc["WARC-Profile"].endswith("server-not-modified")
    assert (revisit.warc["Content-Length"], revisit.warc["WARC-Refers-To-Target-URI"]) == ("0", f"{ORIGIN}/a")
    assert revisit.warc["WARC-Payload-Digest"] == copy.capture.digest


@pytest.mark.parametrize(
    "other",
    [{"status": 404}, {"headers": {"Content-Type": "text/plain"}}, {"headers": {"Content-Encoding": "gzip"}}],
    ids=["status", "type", "encoding"],
)
def test_a_payload_is_shared_only_with_headers_that_a_304_could_be_replayed_with(archive, other):
    archive.run(exchange("/a", b"same", **other), exchange("/b", b"same"))
    assert kinds(archive) == ["response", "response"]


def test_empty_bodies_and_redirects_are_never_revisits(archive):
    for _ in range(2):
        stored = archive.run(exchange("/empty"), exchange("/old", b"moved", 301, {"Location": "/"}))
        assert [each.capture for each in stored] == [None, None]
    assert kinds(archive) == ["response"] * 4


def test_an_error_page_does_not_become_the_capture_of_the_page(archive):
    [page] = archive.run(exchange("/a", b"page"))
    [outage] = archive.run(FetchedExchange(exchange("/a", b"busy", 503), page.capture))
    assert outage.capture == page.capture


def test_a_skipped_body_is_never_stored_as_an_empty_page(archive):
    headers = {"Content-Length": 500}
    video, moved = archive.run(
        exchange("/video", headers=headers, body_skipped=True), exchange("/old", b"", 302, headers, body_skipped=True)
    )
    [record] = archive.records("response")
    assert (video, moved) == ((None, "unwritten:bodySkipped"), (None, None))
    assert (record.url, record.warc["WARC-Truncated"]) == (f"{ORIGIN}/old", "unspecified")
    assert (record.http["Content-Length"], record.http["X-Archive-Orig-Content-Length"]) == (None, "500")


def test_skip_writes_a_url_only_when_its_answer_changes(archive):
    def run(target, body):
        answers = exchange("/a", body), exchange("/b", b"one"), exchange("/old", b"", 302, {"Location": target})
        return [stored.annotation for stored in archive.run(*answers, duplicates="skip")]

    skipped = "unwritten:identicalDigest"
    assert run("/a", b"one") == [None, "duplicate:digest", None]
    assert run("/a", b"one") == [skipped] * 3
    assert len(archive.files()) == 1
    assert run("/b", b"two") == [None, skipped, None]
    assert run("/b", b"one") == ["duplicate:digest", skipped, skipped]


def test_write_stores_every_body_and_asks_for_no_304(archive):
    stored = archive.run(exchange("/a", b"same"), exchange("/b", b"same"), duplicates="write")
    assert stored == [(None, None)] * 2
    archive.run(exchange("/a", b"same"))
    assert kinds(archive) == ["response", "response", "revisit"]


def test_a_run_with_write_replaces_lost_files(archive, sponge):
    archive.run(exchange("/a", b"same"))
    for path in archive.folder.iterdir():
        path.unlink()
    archive.run(exchange("/a", b"same"), duplicates="write")
    archive.run(exchange("/a", b"same"))
    assert kinds(archive) == ["response", "revisit"]
    sponge("verify", archive.path)


def test_files_stay_within_max_size_even_in_one_commit(archive, sponge):
    noise = random.Random(1).randbytes
    archive.run(*(exchange(f"/{n}", noise(30_000 if n == 7 else 1000)) for n in range(30)), max_size=10_000, prefix="p")
    sizes = sorted(path.stat().st_size for path in archive.files())
    assert len(sizes) > 5
    assert sizes[-2] <= 10_000 < sizes[-1]
    assert len(archive.records("response")) == 30
    assert {path.name[:2] for path in archive.folder.iterdir()} == {"p-"}
    sponge("verify", archive.path)


def test_a_folder_that_cannot_be_written_is_a_writer_error(archive):
    archive.folder.write_text("in the way")
    with pytest.raises(WriterError, match=str(archive.folder)):
        archive.run(exchange("/a", b"a"))


@pytest.mark.parametrize("options", [{"prefix": "../up"}, {"max_size": 0}, {"info": {"a\nb": "c"}}])
def test_options_that_would_spoil_a_file_are_refused(options):
    with pytest.raises(ValidationError):
        WarcWriter.Options(**options)


def test_a_large_body_is_written_with_no_copy_and_within_max_size(archive, sponge):
    bodies = [random.Random(seed).randbytes(8_000_000) for seed in range(3)]
    tracemalloc.start()
    try:
        archive.run(*(exchange(f"/{number}", body) for number, body in enumerate(bodies)), max_size=20_000_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(bodies[0])
    assert [record.body for record in archive.records("response")] == bodies
    assert sorted(path.stat().st_size // 8_000_000 for path in archive.files()) == [1, 2]
    sponge("verify", archive.path)
