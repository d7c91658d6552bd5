"""Fills the embedded index with made-up pages, times `sponge search` on it, and prints a Markdown table.

The peer is `grep` over the same records as JSON Lines, which neither ranks nor stems.
"""

import argparse
import itertools
import json
import random
import resource
import statistics
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from spongescrapy.writers.fulltext import FullTextIndex

SPONGE = Path(sys.executable).with_name("sponge")
VOCABULARY = 50_000
WORDS_A_PAGE = 400
BATCH = 500


def fill(folder, words, pages, chunks):
    """Gives the CPU seconds of indexing. Words follow Zipf's law, so the first is on every page."""
    chance, index, spent = random.Random(1), FullTextIndex(folder), 0
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def some(count):
        return " ".join(chance.choices(words, cum_weights=weights, k=count))

    with open(folder / "records.jsonl", "w") as lines:
        for start in range(0, pages * chunks, BATCH):
            records = {
                str(n): {
                    "url": f"https://site.test/{n // chunks}",
                    "title": some(5),
                    "text": some(WORDS_A_PAGE // chunks),
                }
                for n in range(start, min(start + BATCH, pages * chunks))
            }
            lines.writelines(json.dumps(record) + "\n" for record in records.values())
            began = time.process_time()
            index.apply(records, [])
            spent += time.process_time() - began
    return spent


def cpu_seconds(command):
    """The median of three runs, the start of the program included. The command must find something."""
    times = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        if not subprocess.run(command, check=True, capture_output=True).stdout:
            sys.exit(f"No hit for {command}")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--chunks", type=int, default=1, help="records a page")
    args = parser.parse_args()
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(4, 9))) for _ in range(VOCABULARY)]
    queries = {
        "A rare word": words[5000],
        "Two ordinary words": f"{words[100]} {words[300]}",
        "The commonest word": words[0],
        "The five commonest words": " ".join(words[:5]),
        "The two commonest, as a phrase": f'"{words[0]} {words[1]}"',
        "A prefix of two letters": f"{words[0][:2]}*",
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        spent = fill(folder, words, args.pages, args.chunks)
        size = FullTextIndex(folder).path.stat().st_size
        print(f"{args.pages:,} pages, {args.chunks} records each: indexed in {spent:.0f} CPU s, {size / 1e6:.0f} MB.\n")
        peer = cpu_seconds(["grep", "-ciw", words[5000], folder / "records.jsonl"])
        print(f"| Query | CPU seconds | To grep's {peer:.2f} s for the rare word |\n|---|--:|--:|")
        for label, query in queries.items():
            seconds = cpu_seconds([SPONGE, "search", folder, query, "--json"])
            print(f"| {label} | {seconds:.2f} | {seconds / peer:.1f} |", flush=True)


if __name__ == "__main__":
    main()
