"""Peak memory with 32 large bodies at once, beside stock Scrapy on the same site. Prints a Markdown table."""

import argparse
import gzip
import os
import tempfile
from pathlib import Path

from crawling import measure, scrapy, sponge
from servers import FILLER, nginx

COUNT = 32
WRITERS = {"": ["jsonl"], ", WARC and files": ["jsonl", "warc", "files"]}


def write_sites(folder: Path) -> str:
    """Three sites under one nginx. Each body differs from the others, so that none is stored as a duplicate."""
    chunk, text = os.urandom(1_000_000), (FILLER + '<a href="./">Home</a>').encode()
    kinds = {"files": ".mp4", "pages": ".html", "gzip": ".html"}
    for name, suffix in kinds.items():
        (site := folder / name).mkdir()
        (site / "index.html").write_text("".join(f'<a href="{number}{suffix}">One</a>' for number in range(COUNT)))
        for number in range(COUNT):
            path = site / f"{number}{suffix}"
            with gzip.open(f"{path}.gz", "wb", 1) if name == "gzip" else open(path, "wb") as file:
                file.write(b"<title>%d</title>" % number)
                file.writelines([chunk] * 50 if name == "files" else [text] * (20_000_000 // len(text)))
    return f"root {folder}; gzip_static always;"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ours-only", action="store_true", help="leave stock Scrapy out")
    options = parser.parse_args()
    titles = {"files": "Files of 50 MB", "pages": "Pages of 20 MB", "gzip": "Pages of 20 MB, in gzip"}
    print("| 32 at once | Crawler | Seconds | Peak MB | Times ours |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary, nginx(folder := Path(temporary), write_sites(folder)) as server:
        for name, title in titles.items():
            url = f"{server.url}{name}/"
            commands = {
                f"SpongeScrapy{label}": sponge([url], writers=[{"type": kind} for kind in kinds])
                for label, kinds in WRITERS.items()
            } | ({} if options.ours_only else {"Stock Scrapy": scrapy(url)})
            ours = 0.0
            for crawler, command in commands.items():
                seconds, megabytes, _ = measure(command, folder / "work")
                assert server.take_log()[1] >= sum(path.stat().st_size for path in (folder / name).iterdir())
                ours = ours or megabytes
                print(f"| {title} | {crawler} | {seconds:.1f} | {megabytes:.0f} | {megabytes / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
