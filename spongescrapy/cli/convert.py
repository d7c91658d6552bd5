"""`sponge convert JOB`."""

import argparse
import json

from spongescrapy.errors import ExitCode
from spongescrapy.job.loading import convert_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="a Data Sponge job: its file, or the JSON itself")


def run(args: argparse.Namespace) -> int:
    print(json.dumps(convert_job(args.job), indent=2))
    return ExitCode.OK
