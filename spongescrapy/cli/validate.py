"""`sponge validate JOB`."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from spongescrapy.errors import ExitCode, JobError, UsageError
from spongescrapy.job.loading import load_job
from spongescrapy.job.mistakes import Mistake
from spongescrapy.job.schema import Job
from spongescrapy.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="a job file, the name of a job in jobs/, or the JSON itself")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="override one key of the job")


def run(args: argparse.Namespace) -> int:
    job = load_job(args.job, args.set)
    if mistakes := list(_unusable_files(job)):
        raise JobError(f"The job {one_line(job.name)}", mistakes)
    print(f"The job {one_line(job.name)} is valid.")
    return ExitCode.OK


def _unusable_files(job: Job) -> Iterator[Mistake]:
    """Loading shows that they can be opened. This reads them as a crawl would."""
    from spongescrapy.net.cookie_file import read_cookie_file
    from spongescrapy.net.dialer import tls_context

    def check(place: str, key: str, name: str | None, read: Callable[[Path], object]) -> Iterator[Mistake]:
        try:
            if name:
                read(job.folder / name)
        except UsageError as error:
            yield f"{place}.{key}", one_line(f"{str(error).removeprefix(f'http.{key}: ')}.")

    everywhere = [job.http, *map(job.http_for, job.hosts)]
    trusted = {http.ca_file for http in everywhere if http.verify_tls}  # No other is ever read.
    places = {"http": job.http} | {f"hosts.{host}.http": own.http for host, own in job.hosts.items()}
    for place, http in places.items():
        yield from check(place, "cookies_file", http.cookies_file, read_cookie_file)
        if http.ca_file in trusted:
            yield from check(place, "ca_file", http.ca_file, partial(tls_context, True))
