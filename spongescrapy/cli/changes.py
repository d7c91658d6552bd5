import argparse
import json
import sys
from collections import Counter

from spongescrapy.queries.runs import all_changes
from spongescrapy.queries.view import open_crawl
from spongescrapy.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the crawl directory")
    parser.add_argument("--run", type=int, metavar="N", help="the run (default: the latest)")
    parser.add_argument("--json", action="store_true", help='print one {"url", "change"} a line')


def run(args: argparse.Namespace) -> int:
    counts: Counter[str] = Counter()
    with open_crawl(args.dir) as crawl:
        for each in all_changes(crawl, args.run):
            counts[each["change"]] += 1
            if args.json:
                print(json.dumps({"url": each["url"], "change": each["change"]}))
                continue
            print(one_line(f"{each['change']:8}{each['url']}"))
            for line in each.get("diff", "").splitlines():
                print(one_line(f"        {line}"))
    if not args.json:
        sys.stdout.flush()
        print(", ".join(f"{counts[name]:,} {name}" for name in ("new", "changed", "gone")) + ".", file=sys.stderr)
    return 0
