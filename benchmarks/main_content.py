"""Scores the `text` extractor's main content on labelled pages, and times its Markdown, beside other extractors.

    python benchmarks/main_content.py score FOLDER [--held-out] [--peers PYTHON]
    python benchmarks/main_content.py speed [FOLDER] [--peers PYTHON]

For `score`, the folder has *.jsonl or *.jsonl.xz files, whose lines have `url`, `kind`, `html` and `main_content`.
For `speed`, it has HTML files, and the default is the docs site.
PYTHON has trafilatura, and for `score` rs-trafilatura and resiliparse.
"""

import argparse
import json
import lzma
import re
import subprocess
import time
import zlib
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from urllib.parse import urlsplit

from servers import DOCS

from spongescrapy.extractors.conversion.html import conversion_of
from spongescrapy.web.document import Document

PARTS = 5
HELD_OUT = 4
"""The part that training never sees."""
PEERS = ("trafilatura", "rs-trafilatura", "resiliparse")


def labelled_pages(folder):
    """Each has its `site`, and the `part` that all pages of that site are in."""
    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.xz")]):
        with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as lines:
            for page in map(json.loads, lines):
                host = urlsplit(page["url"] or "").hostname or page["id"]
                is_under_country = re.search(r"\.(co|com|org|gov|ac)\.\w\w$", host)
                site = host if is_under_country else ".".join(host.split(".")[-2:])
                yield page | {"site": site, "part": zlib.crc32(site.encode()) % PARTS}


def words(text):
    return re.findall(r"\w+", text.lower())


def score(truth, text):
    """F1, precision and recall over the two bags of words."""
    wanted, got = Counter(words(truth)), Counter(words(text))
    if not wanted or not got:
        return (float(not wanted and not got),) * 3
    both = (wanted & got).total()
    return 2 * both / (wanted.total() + got.total()), both / got.total(), both / wanted.total()


def document_of(html):
    document = Document("http://site.example/page", html.encode(), {"content-type": "text/html; charset=utf-8"})
    document.guards_tree = False  # As in the pool.
    return document


def ours(main, markdown=False):
    def extract(html):
        start = time.process_time()
        (record,) = conversion_of(document_of(html), markdown=markdown, main=main)["records"]
        return record["text"], time.process_time() - start

    return extract


@contextmanager
def peers(python, names, *arguments):
    script, pipe = Path(__file__).parent / "peers" / "extractors.py", subprocess.PIPE
    processes = {
        name: subprocess.Popen([python, script, name, *arguments], stdin=pipe, stdout=pipe, text=True)
        for name in (names if python else ())
    }

    def extractor(name, process):
        def extract(html):
            print(json.dumps(html), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise SystemExit(f"{name} stopped. Is it installed for {python}?")
            return json.loads(answer)

        return extract

    try:
        yield {name: extractor(name, process) for name, process in processes.items()}
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def print_scores(options):
    results = defaultdict(list)
    with peers(options.peers, PEERS) as others:
        for page in labelled_pages(options.folder):
            is_held_out = page["part"] == HELD_OUT
            if options.held_out and not is_held_out:
                continue
            article = {'main: "article"': ours("article")} if page["kind"] == "article" else {}
            for name, extract in {"main: true": ours(True), **article, **others}.items():
                text, seconds = extract(page["html"])
                result = (*score(page["main_content"], text), 1000 * seconds)
                for kind in [page["kind"]] if name in article else [page["kind"], "all"]:
                    for part in ["held out"] * is_held_out + ["all pages"] * (not options.held_out):
                        results[part, kind, name].append(result)
    if not results:
        raise SystemExit(f"{options.folder} has no labelled pages.")
    print("| Part | Kind | Pages | Extractor | F1 | Precision | Recall | CPU ms |\n|---|---|--:|---|--:|--:|--:|--:|")
    for (part, kind, name), some in sorted(results.items()):
        figures = "{:.3f} | {:.3f} | {:.3f} | {:.0f}".format(*map(mean, zip(*some, strict=True)))
        print(f"| {part} | {kind} | {len(some)} | {name} | {figures} |")


def print_speed(options):
    seconds, paths = Counter(), []
    for folder in [options.folder] if options.folder else map(Path, DOCS.values()):
        if not (found := sorted(folder.rglob("*.html"))):
            raise SystemExit(f"{folder} has no HTML files.")
        paths += found
    with peers(options.peers, ["trafilatura"], "--markdown") as others:
        for path in paths:
            html = path.read_text(encoding="utf-8", errors="replace")
            for name, extract in {"SpongeScrapy": ours(True, markdown=True), **others}.items():
                seconds[name] += extract(html)[1]
    print(f"| Markdown of {len(paths)} pages | CPU seconds | Ratio |\n|---|--:|--:|")
    for name, total in seconds.items():
        print(f"| {name} | {total:.2f} | {total / seconds['SpongeScrapy']:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["score", "speed"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--held-out", action="store_true", help="only the sites that the model was not trained on")
    parser.add_argument("--peers", metavar="PYTHON")
    options = parser.parse_args()
    if options.measure == "score" and options.folder is None:
        parser.error("score needs the folder of labelled pages")
    (print_scores if options.measure == "score" else print_speed)(options)
