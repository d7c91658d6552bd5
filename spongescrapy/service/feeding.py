"""Hands an uploaded list to a crawl, as a process of its own, since the job's patterns are matched against it.

Reads its run request from standard input, and prints the counts or `{"refusal"}`.
"""

import json
import sys
import uuid
from pathlib import Path

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import SpongeError, UsageError
from spongescrapy.feeding.requests import ImportAction, ImportRequest
from spongescrapy.feeding.submit import submit_list
from spongescrapy.formats import seeds
from spongescrapy.formats.lines import Lines
from spongescrapy.terminal import log_to_console


def _refuse_files(path: Path, name: str) -> None:
    with path.open("rb") as file:
        for number, tag, url, _, _ in seeds.UrlList(Lines(file, name)):
            if tag != seeds.BAD and (url.startswith("file:") or (tag == seeds.PREFIX and "file:" in url.lower())):
                raise UsageError(
                    f"Line {number} is refused, so nothing was fed: a file: seed reads the service's disk. "
                    "The service's operator can pass --allow-files with --allow-private."
                )


def main() -> None:
    given = json.load(sys.stdin)
    path, action = Path(given["path"]), ImportAction(given["action"])
    request = ImportRequest(
        path,
        given["name"],
        uuid.uuid4().hex,
        action,
        given["seeds"],
        given["scoped"],
        repeatable=True,
        bad_lines=Path(given["bad_lines"]),
    )
    log_to_console()
    try:
        if request.seeds and not given["may_read_files"]:
            _refuse_files(path, request.name)
        receipt = submit_list(CrawlDirectory(given["directory"]), request, lambda progress: None)
    except SpongeError as error:
        print(json.dumps({"refusal": str(error), "is_own_fault": isinstance(error, UsageError)}))
    else:
        print(json.dumps({"run": receipt.run, "waiting": receipt.waiting, **vars(receipt.counts)}))


if __name__ == "__main__":
    main()
