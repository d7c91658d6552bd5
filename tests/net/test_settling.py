"""When a rendered page counts as done, with no browser and no clock."""

import itertools

import pytest

from spongescrapy.net.render.settling import EMPTY_POLLS, QUIET_POLLS, RESTLESS_POLLS, Activity, Settling

IDLE, BUSY = Activity(), Activity(building=0.9)


def looks_until_done(first, then):
    settling, looks = Settling(), itertools.chain(first, itertools.cycle(then))
    return next((count for count in range(1, 1000) if settling.is_done_after(next(looks))), None)


@pytest.mark.parametrize(
    ("first", "then", "looks"),
    [
        pytest.param([], [IDLE], QUIET_POLLS, id="at rest"),
        pytest.param([BUSY] * 100, [IDLE], 100 + QUIET_POLLS, id="builds for long"),
        pytest.param([IDLE, IDLE, Activity(loading=True)] * 30, [IDLE], 90 + QUIET_POLLS, id="loads in bursts"),
        pytest.param([], [Activity(empty=True)], EMPTY_POLLS, id="empty"),
        pytest.param([Activity(found=False)] * 70, [IDLE], 71, id="wait_for"),
        pytest.param([], [Activity(stirring=True)], RESTLESS_POLLS, id="has a clock"),
        pytest.param([], [BUSY, IDLE], RESTLESS_POLLS, id="has a clock on a slow machine"),
        pytest.param([], [Activity(animating=0.9)], RESTLESS_POLLS, id="has an animation"),
        pytest.param([], [BUSY], None, id="never stops building"),
        pytest.param([], [Activity(animating=0.9, empty=True)], None, id="builds in animation frames"),
        pytest.param([], [Activity(computing=True, empty=True)], None, id="waits for a worker"),
    ],
)
def test_how_long_a_page_is_waited_for(first, then, looks):
    assert looks_until_done(first, then) == looks


@pytest.mark.parametrize(
    ("looks", "is_busy"),
    [([BUSY, BUSY, IDLE], True), ([BUSY, BUSY, *[IDLE] * QUIET_POLLS], False), ([IDLE, BUSY, IDLE], False)],
)
def test_a_page_is_still_at_work_until_it_has_rested(looks, is_busy):
    settling = Settling()
    for look in looks:
        settling.is_done_after(look)
    assert settling.is_busy == is_busy
