"""`pause`, `resume` and `stop`."""

import argparse
import sys

from spongescrapy.queries import steering
from spongescrapy.queries.view import open_crawl

_ACTIONS = {
    "pause": (steering.pause, "Paused. Downloads that are under way will finish."),
    "resume": (steering.resume, "Resumed."),
    "stop": (steering.stop, "Stopping. The same `sponge crawl` command carries on."),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the crawl directory")


def run(args: argparse.Namespace) -> int:
    act, message = _ACTIONS[args.command]
    with open_crawl(args.dir) as crawl:
        act(crawl)
    print(message, file=sys.stderr)
    return 0
