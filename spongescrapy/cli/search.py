"""`sponge search`."""

import argparse
import json
import sys
from urllib.parse import quote

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import ExitCode, UsageError
from spongescrapy.terminal import one_line
from spongescrapy.writers.fulltext import FullTextIndex, Hit

MAX_HITS = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the crawl directory")
    parser.add_argument("query", metavar="QUERY", nargs="+", help='words that must all occur, "a phrase" or a prefix*')
    parser.add_argument("--limit", metavar="N", type=int, default=20, help="the most pages to show (default: 20)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a hit")
    parser.epilog = 'The job needs the writer "index". Put -- before a query that starts with a dash.'


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.limit <= MAX_HITS:
        raise UsageError(f"--limit must be from 1 to {MAX_HITS}.")
    directory = CrawlDirectory(args.dir)
    index = FullTextIndex(directory.path)
    if not index.path.is_file():
        directory.id  # noqa: B018  It raises, with the best hint, for what is no crawl directory.
    hits = index.search(" ".join(args.query), args.limit)
    for hit in hits:
        print(json.dumps(hit._asdict()) if args.json else _describe(hit))
    if not hits and not args.json:
        print("No page matches.", file=sys.stderr)
    elif len(hits) == args.limit:
        print(f"These are the best {args.limit}. --limit shows more, if there are any.", file=sys.stderr)
    return ExitCode.OK


def _describe(hit: Hit) -> str:
    headings = [" ".join(each.split()) for each in hit.headings]
    title = " ".join((hit.title or "").split())
    if headings and f"{title} ".startswith(f"{headings[0]} "):  # A title mostly repeats it, and adds the site's name.
        del headings[0]
    place = " > ".join(dict.fromkeys(filter(None, [title, *headings])))
    link = f"{hit.url}#{quote(hit.anchor)}" if hit.anchor else hit.url
    return "\n".join([one_line(link), *(f"  {one_line(line)}" for line in (place, hit.snippet) if line), ""])
