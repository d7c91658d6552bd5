"""Audits the Python docs, with planted faults, beside lychee. Prints a Markdown table, and fails if ours is wrong.

.venv/bin/python benchmarks/link_audit.py [--docs FOLDER] [--lychee PROGRAM] [--rounds 3]

Both programs read only the folder, and contact no host.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
EACH = 5
"""Pages that get each snippet."""

# A snippet, and its dead link. N stands for a number.
FAULTS = {
    '<a href="{}">Relative</a>': "missing-N.html",
    '<a href="{}">From the root</a>': "/missing-N.html",
    '<a href="{}">Wrong case</a>': "/Glossary.html",
    '<a href="{}">Own fragment</a>': "#nowhere-N",
    '<a href="{}">Fragment</a>': "/glossary.html#nowhere-N",
    '<a href="{}">Fragment of a folder</a>': "/tutorial/#nowhere-N",
    '<a href="{}">Folder with no index</a>': "/_images/",
    '<img src="{}">': "/_images/missing-N.png",
    '<img srcset="/_static/py.svg 1x, {} 2x">': "/_images/missing-N@2x.png",
    '<script src="{}"></script>': "/_static/missing-N.js",
    '<link rel="stylesheet" href="{}">': "/_static/missing-N.css",
    '<link rel="alternate" hreflang="fr" href="{}">': "/fr/missing-N.html",
    '<link rel="prefetch" href="{}">': "/next-N.html",
    '<blockquote cite="{}">Words</blockquote>': "/source-N.html",
    '<form action="{}"></form>': "/find-N.html",
    '<p style="background: url({})">': "/_images/paper-N.png",
}
SOUND = [
    '<a href="/tutorial/">Folder</a> <a href="/tutorial#the-python-tutorial">Folder with no slash</a>',
    '<a href="/glossary.html?highlight=x#term-iterator">Query</a> <a href="/%67lossary.html">Escape</a>',
    '<a href="#top">Top</a> <a href="#">Top</a> <a href="#:~:text=Python">Text</a>',
    '<!-- <a href="commented.html">Comment</a> -->',
]

Findings = set[tuple[str, str]]
"""Pages, each with a dead target."""


class Result(NamedTuple):
    findings: Findings
    seconds: float
    cpu_seconds: float


def finding(site: Path, page: Path, href: str) -> tuple[str, str]:
    """A missing file counts once on a page, whatever the fragments of the links to it."""
    target = urlsplit(urljoin(page.as_uri(), site.as_uri() + href if href.startswith("/") else href))
    path = Path(target.path)
    if (path / "index.html").exists():
        path /= "index.html"
    return str(page), f"{path}#{target.fragment}" if path.is_file() else str(path)


def plant(docs: Path, site: Path) -> Findings:
    shutil.copytree(docs, site)
    pages = sorted(site.rglob("*.html"))
    for page in pages:  # Debian's canonical links name the installed folder.
        page.write_bytes(page.read_bytes().replace(f'"{docs.as_uri()}/'.encode(), b'"/'))
    rng, planted = random.Random(1), set()
    for number, snippet in enumerate([*FAULTS, *SOUND] * EACH):
        page, href = rng.choice(pages), FAULTS.get(snippet, "").replace("N", str(number))
        page.write_bytes(page.read_bytes().replace(b"</body>", f"{snippet.format(href)}\n</body>".encode()))
        if href:
            planted.add(finding(site, page, href))
    return planted


def timed(command: list[str | Path], expected_code: int) -> tuple[float, float]:
    started = time.monotonic()
    process = subprocess.Popen(command, cwd="/", stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected_code:
        sys.exit(f"{command[0]} ended with {process.returncode}, and not {expected_code}.")
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime


def sponge(site: Path) -> Result:
    report = site.with_name("sponge.xml")
    flags: list[str | Path] = ["--set", "check_links.external=false", "--junit", report]
    times = timed([sys.executable, "-m", "spongescrapy", "check", site, *flags], 3)
    cases = ElementTree.parse(report).iterfind(".//testcase[failure]")
    return Result({finding(site, Path("/", case.attrib["file"]), case.attrib["name"]) for case in cases}, *times)


def lychee(site: Path, program: Path) -> Result:
    report = site.with_name("lychee.json")
    flags = "--offline --no-progress --include-fragments --index-files index.html --extensions html,css --format json"
    times = timed([program, *flags.split(), "--root-dir", site, "--output", report, site], 2)
    errors = json.loads(report.read_bytes())["error_map"]
    return Result({finding(site, Path(page), each["url"]) for page in errors for each in errors[page]}, *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docs", type=Path, default=Path("/usr/share/doc/python3.11/html"))
    parser.add_argument("--lychee", type=Path, default=ROOT / ".venv-lychee/bin/lychee")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not (arguments.docs / "glossary.html").exists():
        sys.exit(f"{arguments.docs} does not hold the Python docs. Install python3.11-doc, or give --docs.")
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch).resolve() / "site"
        planted = plant(arguments.docs.resolve(), site)
        rounds = [(sponge(site), lychee(site, arguments.lychee.absolute())) for _ in range(arguments.rounds)]
        print(f"{len(list(site.rglob('*.html')))} pages, {len(planted)} planted faults.\n")
    ours, theirs = (result.findings for result in rounds[0])
    print("| Checker | Planted faults found | Other findings | Seconds | CPU seconds |\n|---|--:|--:|--:|--:|")
    medians = []
    for name, results in zip(("`sponge check`", "lychee"), zip(*rounds, strict=True), strict=True):
        found = results[0].findings
        seconds, cpu = (statistics.median(result[column] for result in results) for column in (1, 2))
        medians.append((seconds, cpu))
        print(f"| {name} | {len(found & planted)} | {len(found - planted)} | {seconds:.1f} | {cpu:.1f} |")
    print(
        "| Ours to lychee's | | | " + " | ".join(f"{own / peer:.2f}" for own, peer in zip(*medians, strict=True)) + " |"
    )
    wrong = {"Missed": (theirs | planted) - ours, "False": ours - theirs - planted}
    if lines := [f"{label}: {target} on {page}" for label, found in wrong.items() for page, target in sorted(found)]:
        sys.exit("\n".join(lines))


if __name__ == "__main__":
    main()
