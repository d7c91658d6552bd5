import time
from datetime import datetime

import pytest

from spongescrapy.job.secrets import from_stored, stored_form
from tests.job.support import build, mistakes
from tests.service.serving import Served
from tests.support.programs import wait_for
from tests.support.site import html


def runs_after(start, count, **schedule):
    at, schedule, times = datetime.fromisoformat(start).timestamp(), build(schedule=schedule).schedule, []
    for _ in range(count):
        at = schedule.next_after(at)
        times.append(time.strftime("%m-%d %H:%M", time.gmtime(at)))
    return times


def test_a_schedule_makes_a_job_continuous_and_survives_the_store():
    job = build(schedule="0 3 * * MON")
    assert (job.mode, job.schedule.timezone) == ("continuous", "UTC")
    assert from_stored(stored_form(job)).schedule == job.schedule
    assert build(schedule="@daily", mode="once").mode == "once"


def test_a_daily_run_happens_once_on_the_days_when_the_clocks_change():
    paris = {"cron": "30 2 * * *", "timezone": "Europe/Paris"}
    assert runs_after("2026-03-28T00:00Z", 3, **paris) == ["03-28 01:30", "03-29 01:00", "03-30 00:30"]
    assert runs_after("2026-10-24T12:00Z", 2, **paris) == ["10-25 00:30", "10-26 01:30"]
    # A run that ends in the repeated hour.
    assert runs_after("2026-10-25T01:10Z", 1, **paris) == ["10-26 01:30"]


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ("every day", "wrong number of fields"),
        ("61 * * * *", "bad minute"),
        ("0 0 30 2 *", "bad day-of-month"),
        ("", "no cron expression"),
        ({"cron": "@daily", "timezone": "Europe/Pariss"}, 'Did you mean "Europe/Paris"?'),
        ({"cron": "@daily", "timezone": "../etc"}, "no known time zone"),
        ({"cron": "@daily", "timezone": "Europe"}, "no known time zone"),
        (5, "must be"),
    ],
)
def test_a_wrong_schedule_is_explained(schedule, words):
    [(key, message)] = mistakes(build, schedule=schedule).items()
    assert key.startswith("schedule")
    assert words in message


def test_the_command_runs_at_once_and_then_by_the_schedule(site, project):
    job = project(start_urls=[site({"/": html()}).url()], schedule="*/2 * * * * *")
    job.start()
    wait_for(job.output("summary.json", 2).exists, 60)
    assert "The next run starts at 20" in job.said()


def test_the_service_waits_for_the_next_match(site, tmp_path):
    with Served(tmp_path / "root", "--allow-private") as served:
        job = served.submit(site({"/": html()}).url(), schedule={"cron": "0 0 29 2 *", "timezone": "Asia/Tokyo"})
        wait_for(lambda: served.get(job)["state"] == "waiting", 60)
        assert served.get(job)["next_run_at"].endswith("-02-28T15:00:00.000Z")
