"""The options of the `warc` writer. The work is done in `spongescrapy.archive`, by the worker that fetched a page."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from spongescrapy.job.needs import Need
from spongescrapy.job.schema import Options

_FieldName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]


class WarcOptions(Options):
    duplicates: Literal["revisit", "skip", "write"] = Field(
        default="revisit",
        description="What becomes of a body that the archive holds already: `revisit` writes a small record that "
        "points to it, `skip` writes nothing while a URL's answer stays the same, and `write` stores it again.",
    )
    prefix: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$",
        max_length=80,
        description="How file names start: letters, digits, `_`, `.` and `-`. By default the job's name.",
    )
    max_size: int = Field(
        default=1_000_000_000,
        gt=0,
        description="Bytes in one file. Only a file that holds a single larger response goes past it.",
    )
    info: dict[_FieldName, str] = Field(
        default={}, description="Fields for each file's `warcinfo` record, such as `operator` and `description`."
    )


class WarcWriter:
    """Archive every request and response in indexed WARC files, storing each body once."""

    Options = WarcOptions
    needs = Need.EXCHANGES | Need.ASSETS
