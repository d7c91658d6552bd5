import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from spongescrapy.errors import UsageError
from spongescrapy.queries.changes import explained_changes, not_kept
from spongescrapy.queries.paging import Item, every_item
from spongescrapy.queries.runs import all_changes, figures_of, run_or_latest
from spongescrapy.queries.view import open_crawl
from spongescrapy.terminal import one_line

_MARKS = {"=": "{}", "-": "[-{}-]", "+": "{{+{}+}}"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the crawl directory")
    parser.add_argument("--run", type=int, metavar="N", help="the run (default: the latest)")
    parser.add_argument("--json", action="store_true", help='print one {"url", "change"} a line')


def run(args: argparse.Namespace) -> int:
    counts: Counter[str] = Counter()
    note = None
    with open_crawl(args.dir) as crawl:
        if args.json:
            for each in all_changes(crawl, args.run):
                print(json.dumps({"url": each["url"], "change": each["change"]}))
            return 0
        number = run_or_latest(crawl, args.run)
        for each in every_item(partial(explained_changes, crawl, number, "")):
            counts[each["change"]] += 1
            print(one_line(f"{each['change']:8}{each['url']}"))
            for line in _lines(each):
                print(one_line(f"        {line}"))
        with suppress(UsageError):  # A run that was killed and abandoned has no summary.
            note = not_kept(crawl, figures_of(crawl, number))
    sys.stdout.flush()
    names = ["new", "changed", "gone", *(["unknown"] if counts["unknown"] else [])]
    print(", ".join(f"{counts[name]:,} {name}" for name in names) + (f". {note}" if note else "."), file=sys.stderr)
    return 0


def _lines(change: Item) -> Iterator[str]:
    if detail := change.get("detail"):
        yield f"{detail} to {change['moved_to']}" if change.get("moved_to") else detail
    for edit in change["edits"]:
        field, parts = edit["field"], edit["parts"]
        if any(sign == "=" for sign, _ in parts):
            marked = "".join(
                "\n".join(line and _MARKS[sign].format(line) for line in text.split("\n")) for sign, text in parts
            )
            yield from (f"~ {field}: {line}" for line in marked.split("\n"))
        else:
            yield from (f"{sign} {field}: {line}" for sign, text in parts for line in text.split("\n"))
    yield from change["notes"]
