import argparse
import gc
import logging


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "job", metavar="JOB_OR_URL", help="a job's path or name, its JSON, a URL, or - for standard input"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override one key, as in politeness.delay=1"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("--dir", help="the crawl directory (default: crawls/<name>)")
    parser.add_argument("--continue", dest="carry_on", action="store_true", help="carry on a run that a limit ended")
    parser.add_argument("--new-run", action="store_true", help="drop an unfinished run and start the next")
    parser.add_argument("--full", action="store_true", help="fetch and emit everything once, changed or not")
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="processes on this host (default: 1)")
    parser.add_argument("--redis", metavar="URL", help="share the crawl with other hosts through this Redis")
    parser.add_argument("--join", action="store_true", help="never open a run: wait for another host to")
    parser.add_argument("--run-key", metavar="KEY", help="crawl nothing if the run with this key has ended")
    parser.add_argument("--quiet", action="store_true", help="say nothing but warnings and errors")


def run(args: argparse.Namespace) -> int:
    gc.disable()  # Imports make no garbage. `launch` turns it on again.

    from spongescrapy.crawl.flags import invocation_from

    if args.quiet:
        logging.getLogger("spongescrapy").setLevel(logging.WARNING)
    invocation = invocation_from(args)

    from spongescrapy.engine.imports import defer_unused_imports

    defer_unused_imports()
    from spongescrapy.engine.launch import default_settings, launch

    return launch(invocation, default_settings())
