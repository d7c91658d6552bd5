"""Large bodies take turns in memory."""

import asyncio
import gzip
from types import SimpleNamespace

import pytest
from scrapy import Request

from spongescrapy.handlers.file import FileDownloadHandler
from spongescrapy.job.schema import Job
from spongescrapy.net.budget import LARGE_BODY, MAX_HOLD_SECONDS, MemoryBudget
from tests.net.rig import RawServer, Rig, always, sized

BODY = b"x" * (2 * LARGE_BODY)


class Owner:
    pass


async def admit(budget, size):
    async with budget.room_for(size):
        budget.charge(owner := Owner(), size)
    return owner


async def is_waiting(task, seconds=0.05):
    return not (await asyncio.wait([task], timeout=seconds))[0]


def test_a_body_waits_until_an_earlier_one_is_freed():
    async def check():
        budget = MemoryBudget(10, clock=lambda: 0)
        owners = [await admit(budget, 6), await admit(budget, 4)]
        cancelled, oversized = asyncio.create_task(admit(budget, 1)), asyncio.create_task(admit(budget, 99))
        assert await is_waiting(cancelled)
        cancelled.cancel()
        owners.pop()
        assert await is_waiting(oversized)
        owners.pop()
        assert not await is_waiting(oversized, 5)

    asyncio.run(check())


@pytest.mark.parametrize("is_kept", [True, False], ids=["kept", "in a cycle"])
def test_a_body_that_is_never_freed_stops_no_crawl(is_kept):
    async def check():
        clock = SimpleNamespace(now=0)
        budget = MemoryBudget(10, clock=lambda: clock.now)
        owner = await admit(budget, 10)
        owner.cycle = owner
        task = asyncio.create_task(admit(budget, 10))
        assert await is_waiting(task)
        clock.now = MAX_HOLD_SECONDS if is_kept else 1
        if not is_kept:
            del owner
        assert not await is_waiting(task, 5)

    asyncio.run(check())


@pytest.mark.parametrize("answer", [sized(BODY), sized(gzip.compress(BODY), b"Content-Encoding: gzip\r\n")], ids=len)
def test_the_wait_spends_no_time_limit_and_holds_up_no_small_page(answer):
    rig = Rig(http={"max_time": 1})
    rig.session.budget = MemoryBudget(LARGE_BODY)

    async def check():
        first = await rig.get(large.url)
        second = asyncio.create_task(rig.get(large.url))
        assert await is_waiting(second, 1.4)
        assert ((await rig.get(small.url)).body, first.body) == (b"small", BODY)
        del first
        return await asyncio.wait_for(second, 5)

    with RawServer(always(answer)) as large, RawServer(always(sized(b"small"))) as small:
        response = rig.run(check())
    assert response.body == BODY
    assert response.meta["exchange"].seconds < 1.4


def test_large_local_files_take_turns_too(tmp_path):
    (file := tmp_path / "film.mp4").write_bytes(BODY)
    job = Job(start_urls=[file.as_uri()])
    handler = FileDownloadHandler(SimpleNamespace(spider=SimpleNamespace(job=job)))
    handler._budget = MemoryBudget(LARGE_BODY)

    async def get():
        return await handler.download_request(Request(file.as_uri(), meta={"http": job.http}))

    async def check():
        first, second = await get(), asyncio.create_task(get())
        assert await is_waiting(second, 0.2)
        del first
        return await asyncio.wait_for(second, 5)

    assert asyncio.run(check()).body == BODY
