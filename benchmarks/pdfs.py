"""The CPU time that the text of a folder of PDFs takes, beside the first release. Prints a Markdown table.

.venv/bin/python benchmarks/pdfs.py FOLDER [--rounds 3]
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "6359bda"


def crawl(code: Path, pdfs: Path, extractor: dict[str, str], scratch: Path) -> tuple[float, list[str]]:
    """The CPU seconds of the crawl and its parser processes, and the texts."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    job = {"name": "pdfs", "start_urls": [f"{pdfs.as_uri()}/"], "politeness": {"delay": 0}}
    job["extractors"] = [{"type": "text", "max_seconds": 3600, **extractor}]
    with open(folder / "said.txt", "w") as said:
        command = [sys.executable, "-m", "spongescrapy", "crawl", json.dumps(job)]
        environment = os.environ | {"PYTHONPATH": str(code)}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    lines = [line for path in folder.rglob("records.jsonl") for line in path.read_bytes().splitlines()]
    if process.returncode or len(lines) != len(list(pdfs.iterdir())):
        sys.exit(f"Not every PDF was read:\n{(folder / 'said.txt').read_text()[-2000:]}")
    return usage.ru_utime + usage.ru_stime, [json.loads(line)["text"] for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for *.pdf at any depth")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (pdfs := scratch / "pdfs").mkdir()
        (release := scratch / "release").mkdir()
        found = [path for path in sorted(arguments.folder.rglob("*.pdf")) if not path.is_symlink()]
        if not found:
            sys.exit(f"{arguments.folder} holds no PDF. See docs/performance.md.")
        for number, path in enumerate(found):
            shutil.copy(path, pdfs / f"{number}.pdf")
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x"], cwd=release, input=archive, check=True)
        readers = {
            f"Release {RELEASE}": (release, {}),
            "PDFium": (ROOT, {}),
            "pdfminer.six": (ROOT, {"pdf_engine": "pdfminer"}),
        }
        rounds = [
            [crawl(code, pdfs, extractor, scratch) for code, extractor in readers.values()]
            for _ in range(arguments.rounds)
        ]
    print(f"{len(found)} PDFs, {sum(path.stat().st_size for path in found) / 1e6:.1f} MB.\n")
    print("| Reader | CPU seconds | Share of the release's | Words | Broken at a line's end | `(cid:N)` |")
    print("|---|--:|--:|--:|--:|--:|")
    seconds = [statistics.median(each for each, _ in runs) for runs in zip(*rounds, strict=True)]
    for reader, own, (_, texts) in zip(readers, seconds, rounds[0], strict=True):
        text = "\n\n".join(texts)
        counts = (len(re.findall(pattern, text)) for pattern in (r"\w+", r"[a-z]-\n[a-z]", r"\(cid:\d+\)"))
        print(f"| {reader} | {own:.1f} | {own / seconds[0]:.1%} | " + " | ".join(f"{n:,}" for n in counts) + " |")


if __name__ == "__main__":
    main()
