"""`sponge serve`."""

import argparse
import os
import re
from importlib.util import find_spec

from spongescrapy.errors import UsageError, install_command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", metavar="JOB", nargs="*", help="jobs to run, which are trusted: a path, a name, the JSON or a URL")
    add("--port", type=int, default=8080, metavar="P", help="0 takes a free one (default: 8080)")
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (default: 127.0.0.1)")
    add("--root", default="sponge-service", metavar="DIR", help="holds the jobs and crawls (default: sponge-service)")
    add("--redis", metavar="URL", help="share all jobs with the other services that use this Redis")
    add("--token", help="the API's token (default: SPONGE_TOKEN, or one that is made and kept in the root)")
    add("--max-jobs", type=int, default=4, metavar="N", help="jobs that run at once (default: 4)")
    add("--max-upload", type=float, default=256, metavar="MIB", help="the largest list to feed (default: 256)")
    add("--allow-host", action="append", default=[], metavar="NAME", help="answer to this Host name too")
    add = parser.add_argument_group("what jobs from the API may do").add_argument
    add("--allow-private", action="store_true", help="reach private addresses, and write to servers")
    add("--allow-files", action="store_true", help="read and write any file that this user can")
    add("--allow-code", action="store_true", help="run scripts and plugins, and so do anything that this user can")
    add("--allow-env", action="append", default=[], metavar="NAME", help="read this environment variable as ${NAME}")


def run(args: argparse.Namespace) -> int:
    from spongescrapy.service.trust import TOKEN_VARIABLE

    token = os.environ.get(TOKEN_VARIABLE) or None if args.token is None else args.token
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise UsageError("A token is ASCII text with no spaces. Give none, and one is made.")
    if not 0 <= args.port <= 65_535:
        raise UsageError("--port must be from 0 to 65535.")
    if args.max_jobs < 0 or not 0 <= args.max_upload < 1 << 30:
        raise UsageError("--max-jobs and --max-upload take numbers from 0 up.")
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise UsageError(f"The service needs FastAPI and uvicorn. Run: {install_command('serve')}")

    from spongescrapy.service.server import serve

    return serve(args, token)
