import argparse
import json
import shlex

from spongescrapy.errors import UsageError
from spongescrapy.queries.view import open_crawl
from spongescrapy.queries.why import explain, skipped
from spongescrapy.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the crawl directory")
    parser.add_argument("url", metavar="URL", nargs="?", help="with none, every URL that was skipped is listed")
    parser.add_argument("--run", type=int, metavar="N", help="an earlier run, as far as its files tell")
    parser.add_argument("--json", action="store_true", help="print one JSON object a URL")


def run(args: argparse.Namespace) -> int:
    if "://" in args.dir:
        command = shlex.join(["sponge", "why", args.url or "crawls/NAME", args.dir])
        raise UsageError(f"The crawl directory comes before the URL: {command}")
    with open_crawl(args.dir) as crawl:
        if args.url is None:
            if args.run not in (None, crawl.latest_run().number):
                raise UsageError("Skipped URLs are kept only for the latest run. Name a URL, or leave out --run.")
            for each in skipped(crawl):
                print(
                    json.dumps(each) if args.json else one_line(f"{each['verdict']:13}{each['url']}  {each['detail']}")
                )
            return 0
        answer = explain(crawl, args.url, args.run)
    if args.json:
        print(json.dumps(answer))
        return 0
    print(one_line(answer["url"]), one_line(f"  {answer['verdict']}: {answer['detail']}"), sep="\n")
    for step, url in enumerate(answer["path"] if len(answer["path"]) > 1 else ()):
        print(one_line(f"  {'then' if step else 'from'} {url}"))
    return 0
