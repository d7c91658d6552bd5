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


class TooLargeError(UsageError):
    pass


class BusyError(UsageError):
    """The same request may succeed later."""
