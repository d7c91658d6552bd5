"""The shapes of answers, as OpenAPI states them."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from spongescrapy.service.entries import State


class Mistake(BaseModel):
    key: str = Field(description="The dotted key, or empty for the whole job.")
    message: str
    line: int | None = Field(default=None, description="Where it is in the job's text, if that can be told.")


class Fault(BaseModel):
    detail: str
    mistakes: list[Mistake]


class Health(BaseModel):
    status: Literal["ok"]


class Validation(BaseModel):
    valid: Literal[True]
    job: dict[str, Any] = Field(description="With every default filled in, and its secrets masked.")
    warnings: list[Mistake] = Field(description="What the job asks for in vain.")
    next_runs: list[str] = Field(description="The next three times of its `schedule`, in ISO 8601.")


class EditableJob(BaseModel):
    job: dict[str, Any] = Field(description="As it was written, but for its comments, and with its secrets masked.")
    revision: int


class JobInfo(BaseModel):
    id: str
    name: str
    state: State
    submitted_at: str = Field(description="ISO 8601, in UTC.")
    next_run_at: str | None = Field(description="For a continuous job that waits.")
    start_urls: list[str]
    job: dict[str, Any] = Field(description="With every default filled in, and its secrets masked.")
    status: dict[str, Any] | None = Field(description="What `sponge status --json` prints. Null before the first run.")
    message: str | None = Field(description="Why it failed, waits or objects.")
    revision: int = Field(description="How often it was edited.")
    from_command_line: bool = Field(description="If so, it can be copied, but not edited.")


class Items(BaseModel):
    items: list[dict[str, Any]]
    next: str | None = Field(description="The `after` of the next page. A page may be short or empty and have one.")


class JobItems(BaseModel):
    items: list[JobInfo]
    next: str | None


class Dropped(BaseModel):
    dropped: int
    finished: bool = Field(description="If not, the service goes on dropping.")
