"""When a continuous job's next run starts."""

from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import Field, field_validator, model_validator

from spongescrapy.job.mistakes import did_you_mean
from spongescrapy.job.options import Options

MAX_LENGTH = 500
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def _zone(name: str) -> tzinfo:
    return UTC if name == "UTC" else ZoneInfo(name)


def _next_match(cron: str, after: datetime) -> float:
    from cronsim import CronSim, CronSimError

    try:
        matches = CronSim(_NICKNAMES.get(cron.strip().lower(), cron), after)
        # In the hour that the clocks repeat, a match by the wall clock may lie in the past.
        return next(at for match in matches if (at := match.timestamp()) > after.timestamp())
    except CronSimError as error:
        raise ValueError(
            f"is no cron expression: {str(error).lower()}. "
            'Give minute, hour, day, month and weekday, as in "0 3 * * *".'
        ) from None
    except StopIteration:
        raise ValueError("names a day that never comes.") from None


class Schedule(Options):
    """A cron expression alone stands for `{"cron": ...}`."""

    cron: str = Field(max_length=MAX_LENGTH, description="Minute, hour, day, month and weekday, as in `0 3 * * *`.")
    timezone: str = Field(default="UTC", max_length=MAX_LENGTH, description="An IANA name, such as `Europe/Paris`.")

    @model_validator(mode="before")
    @classmethod
    def _bare_expression(cls, given: Any) -> Any:
        return {"cron": given} if isinstance(given, str) else given

    @field_validator("cron")
    @classmethod
    def _has_a_match(cls, cron: str) -> str:
        _next_match(cron, datetime.now(UTC))
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            _zone(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            hint = did_you_mean(name, available_timezones()) or 'Give an IANA name, such as "Europe/Paris".'
            raise ValueError(f"is no known time zone. {hint}") from None
        return name

    def next_after(self, at: float) -> float:
        """In seconds since the epoch, as `at` is."""
        return _next_match(self.cron, datetime.fromtimestamp(at, _zone(self.timezone)))
