"""`sponge schema`."""

import argparse
import json

from spongescrapy.errors import ExitCode
from spongescrapy.job.editors import job_schema


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Save it as job.schema.json, and put "$schema": "./job.schema.json" into a job beside it.'


def run(args: argparse.Namespace) -> int:
    print(json.dumps(job_schema(), indent=2))
    return ExitCode.OK
