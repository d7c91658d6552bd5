"""`sponge feed` and `sponge frontier`."""

import gzip
import io
import json

import pytest

from spongescrapy.cli.main import main
from spongescrapy.feeding.batches import ListCommitter
from spongescrapy.frontier.model import Verdict
from tests.frontier.workers import Crawler

HOME, DOCK = "http://port.example/", "http://dock.example/"


@pytest.fixture
def sponge(bench, capsys, monkeypatch):
    def run(*args, code=0, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        monkeypatch.setattr("gc.set_threshold", lambda _: None)
        monkeypatch.setattr("logging.basicConfig", lambda **_: None)
        assert main([str(bench.directory.path if arg == "DIR" else arg) for arg in args]) == code
        said = capsys.readouterr()
        return said.err if code else said.out

    return run


@pytest.mark.parametrize("piped", [False, True])
def test_the_counts_of_a_feed(bench, sponge, piped):
    bench.open_run(exclude=["private"])
    path = bench.write("list", HOME, "www.port.example", DOCK, HOME + "private", "oops", "+quay.example")
    counts = json.loads(sponge("feed", "DIR", "-" if piped else path, "--scoped", "--json", stdin=path.read_text()))
    wanted = ("run", "queued", "seen", "out_of_scope", "excluded", "unreadable", "passed_over")
    assert {name: count for name, count in counts.items() if count} == dict.fromkeys(wanted, 1)
    assert (bench.urls(), bench.frontier.status().workers) == ([HOME], [])
    assert "Run 1 is stopped" in sponge("feed", "DIR", path)


def test_force_works_each_time(bench, sponge):
    bench.open_run()
    path, worker = bench.write("list", HOME), Crawler(bench.frontier)
    for _ in range(3):
        assert "1 queued" in sponge("feed", "DIR", path, "--force")
        worker.finish(worker.take())


def test_lists_wait_for_the_next_run_with_no_password(bench, sponge, caplog):
    lines = ["http://me:hunter2@dock.example/a,", "http://me:hunter2@[oops", HOME + "done", "+me:hunter2@quay.example"]
    assert "2 kept for the next run, 1 unreadable" in sponge("feed", "DIR", bench.write("a", *lines), "--seeds")
    sponge("feed", "DIR", "-", "--done", stdin=HOME + "done")
    stored = [path.read_bytes() for path in bench.directory.path.rglob("*") if path.is_file()]
    assert not any(b"hunter2" in (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data) for data in stored)
    assert "line 2" in caplog.text
    assert "hunter2" not in caplog.text
    bench.open_run()
    bench.feed()
    assert (bench.urls(), bench.urls(Verdict.MARKED_DONE)) == ([DOCK + "a,"], [HOME + "done"])
    assert not list(bench.directory.state.glob("backlog/*"))


@pytest.mark.parametrize("next_run_opens", [False, True])
def test_a_run_that_ends_during_a_feed_loses_nothing(bench, sponge, monkeypatch, next_run_opens):
    def end_then_mark(*args):
        monkeypatch.setattr(ListCommitter, "mark", mark)
        bench.frontier.update_run({}, ended=True)
        if next_run_opens:
            bench.open_run()
        mark(*args)

    bench.open_run()
    mark = ListCommitter.mark
    monkeypatch.setattr(ListCommitter, "mark", end_then_mark)
    sponge("feed", "DIR", bench.write("list", DOCK), "--done")
    if not next_run_opens:
        bench.open_run()
        bench.feed()
    assert (bench.frontier.status().run.number, bench.urls(Verdict.MARKED_DONE)) == (2, [DOCK])


def test_a_backlog_of_a_newer_release_is_refused(bench):
    (bench.directory.state / "backlog").mkdir()
    (bench.directory.state / "backlog" / "1.gz").write_bytes(gzip.compress(b'# {"format": 9}\n'))
    bench.open_run()
    with pytest.raises(AssertionError, match="has format 9"):
        bench.feed()


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["feed", "DIR", "missing.txt"], "Cannot read missing.txt"),
        (["feed", "DIR", HOME], "pipe it in"),
        (["feed", "DIR", "-"], "No line of standard input holds a URL"),
        (["feed", "DIR", "-", "--done", "--force"], "contradict"),
        (["frontier", "drop", "DIR"], "Say what to drop"),
        (["frontier", "drop", "DIR", "--host", "https://port.example/docs/"], "only a part of it. Use --section"),
        (["frontier", "drop", "DIR", "--next-run", "--match", "a"], "takes the kept lists whole"),
        (["frontier", "DIR", "--match", "("], "no regular expression"),
        (["frontier", "export"], "Expected"),
    ],
)
def test_mistakes(bench, sponge, args, words):
    bench.open_run()
    assert words in sponge(*args, code=2, stdin="oops")


def test_a_section_is_dropped_and_the_rest_of_its_host_stays(bench, sponge):
    bench.open_run()
    sponge("feed", "DIR", bench.write("list", HOME, HOME + "café/a", HOME + "cafés"))
    assert sponge("frontier", "drop", "DIR", "--section", HOME + "café").startswith("1 dropped.")
    assert sponge("frontier", "DIR").split() == [HOME, HOME + "caf%C3%A9s"]


def test_urls_kept_for_the_next_run_are_counted_listed_and_dropped(bench, sponge):
    sponge("feed", "DIR", bench.write("list", HOME, "no URL", DOCK))
    assert "2 URLs kept for the next run" in sponge("status", "DIR", code=2)
    (kept,) = bench.directory.state.glob("backlog/*")
    kept.rename(kept.with_name("1-2.gz"))  # As the first release named it.
    sponge("feed", "DIR", bench.write("more", HOME + "a"))
    bench.open_run()
    assert "3 URLs kept for the next run" in sponge("status", "DIR")
    assert sponge("frontier", "DIR", "--next-run").split() == [HOME, DOCK, HOME + "a"]
    assert sponge("frontier", "drop", "DIR", "--next-run") == "3 dropped.\n"
    bench.feed()
    assert bench.urls() == []


def test_listing_dropping_and_exporting(bench, sponge):
    bench.open_run()
    sponge("feed", "DIR", bench.write("list", HOME, HOME + "down", f"F+ {HOME}a L {HOME}", HOME + "b.zip", DOCK))
    worker = Crawler(bench.frontier)
    fetched, down = worker.take(urls=2, new_hosts=1)
    worker.finish([fetched], status=200)
    worker.finish([down], Verdict.FAILED, status=-2)
    for host in ("PORT.example", "port.example:8443", f"{HOME}docs/?q=1"):
        assert sponge("frontier", "DIR", "--host", host).split() == [HOME + "a", HOME + "b.zip"]
    assert json.loads(sponge("frontier", "list", "DIR", "--match", "/a$", "--json"))["via"] == HOME
    assert sponge("frontier", "hosts", "DIR").split() == ["2", "port.example", "1", "dock.example"]
    assert sponge("frontier", "drop", "DIR", "--match", r"\.zip$") == "1 dropped.\n"

    sponge("frontier", "export", "DIR", bench.folder / "recover.gz")
    journal = gzip.decompress((bench.folder / "recover.gz").read_bytes()).decode()
    assert journal == sponge("frontier", "export", "DIR")
    assert f"F+ {HOME}a L {HOME}\n" in journal
    bench.frontier.drop([visit.task.key for visit in bench.frontier.visits()])
    bench.open_run(recovery_log="recover.gz")
    bench.feed()
    assert (bench.urls(), bench.urls(Verdict.MARKED_DONE)) == ([DOCK, HOME + "a", HOME + "down"], [HOME])


@pytest.mark.parametrize("exists", [True, False])
def test_an_export_goes_through_a_link(bench, sponge, exists):
    bench.open_run()
    sponge("feed", "DIR", bench.write("list", HOME))
    link, target = bench.folder / "link.gz", bench.folder / "target.gz"
    link.symlink_to(target)
    if exists:
        target.touch()
    sponge("frontier", "export", "DIR", link)
    assert link.is_symlink()
    assert HOME in gzip.decompress(target.read_bytes()).decode()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a.example/@me:x@y\nhttp://me:hunter2@b.example/\n", "line 2: a password in a list is never sent"),
        ("mail,url\nme:x@a.example,a.example\n,me:hunter2@b.example\n", "line 3: a password"),
        ("http://a.example/,http://b.example/\n", "only those in column 1 were taken"),
    ],
)
def test_what_is_left_out_of_a_line_gets_a_warning(project, text, words):
    job = project()
    said = job.sponge("feed", job.dir, input=text).stderr
    assert words in said
    assert "hunter2" not in said


def test_a_file_or_a_jobs_name_is_not_taken_for_a_new_directory(project):
    job = project()
    (job.folder / "list.txt").write_text(HOME)
    assert "directory comes first" in job.sponge("feed", "list.txt", input="", code=2).stderr
    job.sponge("feed", "crawls/ports", "list.txt")
    assert "Did you mean crawls/ports?" in job.sponge("feed", "ports", "list.txt", code=2).stderr
