import json
import os
import shutil

import pytest

from tests.writers.bench import gone, record
from tests.writers.replicas import follow_random_edits, outlast_the_loss_of_the_store, text
from tests.writers.test_delivery import deliver_in_a_child


class Folder:
    def __init__(self, run):
        self.path = run.folder / "a/markdown"

    def files(self):
        return sorted(path for path in self.path.rglob("*") if path.is_file())

    def texts(self):
        pages = dict(map(read, self.files()))
        assert len(pages) == len(self.files())
        return pages

    def drop(self):
        shutil.rmtree(self.path)


def read(path):
    _, front, body = path.read_text().split("---\n", 2)
    return json.loads(front.splitlines()[0].removeprefix("url: ")), body.strip()


def test_the_folder_follows_the_records(bench):
    run = bench("markdown")
    follow_random_edits(run, Folder(run))


def test_a_lost_folder_is_filled_again(bench, caplog):
    run = bench("markdown")
    outlast_the_loss_of_the_store(run, Folder(run), caplog)


def test_no_title_breaks_out_of_the_front_matter(bench):
    run = bench("markdown")
    run.deliver(text("docs/guide.html", "# Tides\n\nTwice a day.", title='Zoë"\n---\nlayout: x\x85'))
    (path,) = Folder(run).files()
    assert path.match("markdown/site.test/docs/guide~*.md")
    assert path.read_text() == (
        '---\nurl: "http://site.test/docs/guide.html"\ntitle: "Zoë\\"\\n---\\nlayout: x\\u0085"\n---\n\n'
        "# Tides\n\nTwice a day.\n"
    )


def test_only_its_own_stale_files_and_their_folders_are_removed(bench):
    run = bench("markdown")
    folder = Folder(run)
    run.deliver(text("same"), text("deep/er/gone"), text("moved", url="http://www.site.test/moved"))
    (same,) = folder.path.glob("*/same*")
    os.utime(same, (0, 0))
    for name in ("notes.md", f".{'0' * 32}.part"):
        (same.parent / name).touch()
    run.new_run()
    run.deliver(text("same", change="unchanged", run=2), gone("x", "deep/er/gone"), text("moved"))
    assert sorted(path.name.partition("~")[0] for path in folder.path.rglob("*")) == [
        *("moved", "notes.md", "same", "site.test")
    ]
    assert same.stat().st_mtime == 0


@pytest.mark.parametrize(
    ("extractors", "options", "count"),
    [(["chunks"], {}, 3), (["text", "chunks"], {}, 1), (["text", "chunks"], {"types": ["chunk"]}, 2)],
)
def test_chunks_get_files_unless_whole_pages_do(bench, extractors, options, count):
    run = bench({"type": "markdown"} | options)
    run.job = {"extractors": extractors}
    run.deliver([text("a"), *(text("a", id=id, type="chunk", headings=["A"], anchor=None) for id in "12")])
    assert len(Folder(run).files()) == count


@pytest.mark.parametrize("writer", ["markdown", "index"])
def test_a_store_that_would_stay_short_gets_a_warning(bench, caplog, writer):
    run = bench(writer)
    run.job = {"recrawl": {"emit": "changes"}}
    run.deliver(record("a", type="page"))
    assert ('Add the extractor "text"' in caplog.text, "--full" in caplog.text) == (True, False)
    for warns in (True, False):
        caplog.clear()
        run.new_run()
        run.deliver(text("a"))
        assert ("only a run with --full" in caplog.text) == warns


def test_a_name_with_an_accent_under_an_ascii_locale(bench):
    run = bench("markdown")
    run.log(text("caf%C3%A9", "Zoë"))
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert deliver_in_a_child(run, "run.deliver()", env=environment).stderr == ""
    assert [path.name[:5] for path in Folder(run).files()] == ["café~"]


def test_chunks_get_files_if_only_some_pages_give_a_text(bench):
    run = bench("markdown")
    run.job = {"extractors": [{"type": "text", "urls": ["/blog/"]}, "chunks"]}
    run.deliver(text("a", type="chunk"))
    assert len(Folder(run).files()) == 1
