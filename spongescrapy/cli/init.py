"""`sponge init [URL]`."""

import argparse
import json
import shlex
import sys
from pathlib import Path

from spongescrapy.errors import ExitCode, UsageError
from spongescrapy.job.loading import build_job
from spongescrapy.job.mistakes import did_you_mean
from spongescrapy.job.sources import name_after, packaged_jobs

STARTER = """\
{{
  "name": {name},
  "start_urls": [{url}],

  // Where links are followed: "host", "domain" (with its subdomains), "prefix" (below a seed's folder) or "any".
  "scope": "host",
  // Regular expressions for URLs to leave out, such as "/login" or "\\\\.zip$".
  "exclude": [],
  // Remove this line to crawl the whole site.
  "max_pages": 100,
  // Seconds between two requests to a host, and how many may be in flight.
  "politeness": {{"delay": 0.25, "per_host": 2}},

  // What a page gives, such as {{"type": "text", "format": "markdown"}} or {{"type": "metadata"}}.
  "extractors": [{{"type": "page"}}],
  // Where the records go, such as {{"type": "csv", "path": "pages.csv"}} or {{"type": "warc"}}.
  "writers": [{{"type": "jsonl"}}]
}}
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", nargs="?", default="https://example.org/", help="the site to crawl")
    parser.add_argument("--like", metavar="EXAMPLE", help="start from an example job, such as link-audit")
    parser.add_argument("-o", "--output", metavar="FILE", default="job.json", help="the new file (default: job.json)")


def run(args: argparse.Namespace) -> int:
    if args.url.endswith(".json") and "://" not in args.url:
        raise UsageError(f"{args.url} is no URL. To name the new file, write --output {args.url}.")
    # ${NAME} has no place in a URL that a shell has read already.
    raw = {"start_urls": [args.url.replace("${", "$${")]}
    url = build_job(raw, source="The new job", folder=Path.cwd(), environment=None).start_urls[0].replace("${", "$${")
    name = name_after(url)
    text = _example(args.like, name, url) if args.like else STARTER.format(name=json.dumps(name), url=json.dumps(url))
    try:
        with open(args.output, "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{args.output} is there already. Name another file with --output.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {args.output}: {error.strerror}.") from error
    print(f"Wrote {args.output}. Run it with: sponge crawl {shlex.quote(args.output)}", file=sys.stderr)
    return ExitCode.OK


def _example(example: str, name: str, url: str) -> str:
    packaged = {title: json.loads(file.read_bytes()) for title, file in packaged_jobs().items()}
    native = {title: job for title, job in sorted(packaged.items()) if "start_urls" in job}
    if example not in native:
        hint = did_you_mean(example, native) or f"Choose from {', '.join(native)}."
        raise UsageError(f"There is no example {example}. {hint}")
    return json.dumps({"name": f"{name}-{example}"} | native[example] | {"start_urls": [url]}, indent=2) + "\n"
