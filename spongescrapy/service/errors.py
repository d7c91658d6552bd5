"""Errors that have an HTTP status of their own."""

from spongescrapy.errors import UsageError

SOURCE = "The job"
"""What errors call a job from the API."""


class ForbiddenError(UsageError):
    """The operator has not allowed it."""


class NotFoundError(UsageError):
    pass


class ConflictError(UsageError):
    """The job is in no state for it."""


class EditedMeanwhileError(ConflictError):
    """Its status, 412, tells it from the other conflicts."""

    def __init__(self) -> None:
        super().__init__("Someone else has edited the job meanwhile, so nothing was saved. Read it again.")


class UnfinishedRunError(ConflictError):
    """Its status, 428, says that the same request succeeds with `new_run`."""

    def __init__(self, run: int, keys: list[str]) -> None:
        super().__init__(
            f"Run {run} is unfinished, and cannot take an edit of {', '.join(keys)}. "
            "Let it finish, or drop it with `new_run`."
        )


class TooLargeError(UsageError):
    pass


class BusyError(UsageError):
    """The same request may succeed later."""
