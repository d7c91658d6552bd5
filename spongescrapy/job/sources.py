"""Finds the job that a command line means: a file, a job's name, the JSON itself, or a URL."""

import os
import re
import zipimport
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ada_url

from spongescrapy.errors import JobError
from spongescrapy.job.masks import redact_url
from spongescrapy.job.mistakes import Mistake, did_you_mean
from spongescrapy.job.syntax import MAX_BYTES, TOO_LARGE, read_json
from spongescrapy.job.text import decode_text
from spongescrapy.job.values import safe_name, with_scheme

_PACKAGE = "spongescrapy.jobs"
_INLINE = re.compile(r"[\s\ufeff]*+(\{|\[(?![0-9a-fA-F:]+\])|/\*|//[^\n]*\n)")
_HOST = re.compile(r"(?:[^/@]*@)?(localhost|\[[^\]]+\]|[\w-]+(?:\.[\w-]+)+\.?|[\w-]+(?=:\d))(?::\d+)?(?:[/?#]|$)")
_FILE_ENDINGS = (".json", ".jsonc", ".json5", ".yaml", ".yml", ".toml", ".txt", ".csv", ".gz")


class JobSource(NamedTuple):
    """A job as it was written, and where it came from."""

    label: str
    raw: dict[str, Any]
    mistakes: list[Mistake]
    folder: Path
    name: str | None  # For a job that gives none. Without a file, it is named after its first seed.
    for_spider: bool = False  # A spider of the user's own gives the requests and the items.


def find_job(source: str) -> JobSource:
    here = Path.cwd()
    if _is_file(source):
        return _from_file(Path(source))
    if _INLINE.match(source):
        return JobSource("The inline job", *read_json(source, "The inline job"), here, None)
    name = source.removesuffix(".json")
    for path in (Path(f"{name}.json"), Path("jobs", f"{name}.json")):
        if _is_file(path):
            return _from_file(path)
    if _is_url(source):
        return JobSource(redact_url(source), {"start_urls": [source.replace("${", "$${")]}, [], here, None)
    packaged = packaged_jobs()
    if name in packaged:
        label = f"The job {name}"
        return JobSource(label, *read_json(decode_text(packaged[name].read_bytes()), label), here, safe_name(name))
    names = sorted({*packaged, *(path.stem for path in Path("jobs").glob("*.json"))})
    problem = "This is a folder, not a job file." if os.path.isdir(source) else "There is no such file or job."
    guess = did_you_mean(source, [*names, *map(str, Path().glob("*.json"))])
    listing = f"The jobs here are {', '.join(names)}." if names else ""
    message = " ".join(filter(None, (problem, guess, listing, "`sponge init` writes a new one.")))
    raise JobError(redact_url(source)[:200], [("", message)])


def packaged_jobs() -> dict[str, Any]:
    """The jobs that came with the package, which may be an egg, by name."""
    from importlib import resources

    with suppress(ImportError, OSError, zipimport.ZipImportError):
        files = resources.files(_PACKAGE).iterdir()
        return {file.name.removesuffix(".json"): file for file in files if file.name.endswith(".json")}
    return {}


def name_after(url: str) -> str:
    url = with_scheme(url)
    if not ada_url.check_url(url):
        return "crawl"
    parsed = ada_url.URL(url)
    return safe_name(parsed.hostname.strip("[]") or parsed.pathname.rstrip("/").rpartition("/")[2])


def _is_file(path: str | Path) -> bool:
    """A pipe counts, as in `sponge crawl <(make-job)`."""
    return os.path.exists(path) and not os.path.isdir(path)


def _is_url(source: str) -> bool:
    if re.match(r"[a-z][a-z0-9+.-]*://|file:|https?:", source, re.IGNORECASE):
        return True
    host = _HOST.match(source)
    return host is not None and not host[1].lower().endswith(_FILE_ENDINGS) and not _in_local_folder(source)


def _in_local_folder(source: str) -> bool:
    return source.endswith(".json") and os.path.isdir(os.path.dirname(source))


def _from_file(path: Path) -> JobSource:
    label = str(path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise JobError(label, [("", f"It cannot be read: {error.strerror}.")]) from error
    if len(data) > MAX_BYTES:
        raise JobError(label, [("", TOO_LARGE)])
    raw, mistakes = read_json(decode_text(data), label)
    if not path.is_file() or path.parts[:2] == ("/", "dev"):
        return JobSource(label, raw, mistakes, Path.cwd(), None)
    return JobSource(label, raw, mistakes, path.absolute().parent, safe_name(path.stem))
