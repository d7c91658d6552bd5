"""`sponge validate JOB`."""

import argparse

from spongescrapy.errors import ExitCode
from spongescrapy.job.loading import load_job
from spongescrapy.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="a job file, the name of a job in jobs/, or the JSON itself")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="override one key of the job")


def run(args: argparse.Namespace) -> int:
    print(f"The job {one_line(load_job(args.job, args.set).name)} is valid.")
    return ExitCode.OK
