"""The calls into a page, with no browser, so that an answer can be made to arrive at an exact moment."""

import asyncio
from types import SimpleNamespace

import pytest

from spongescrapy.job.schema import Http
from spongescrapy.net.render.page_script import PageScript


def test_a_stop_that_comes_with_a_pages_answer_is_not_lost():
    async def stop_as_it_answers():
        answer = asyncio.get_running_loop().create_future()
        step = asyncio.create_task(PageScript(SimpleNamespace(evaluate=lambda *_: answer), Http()).step())
        await asyncio.sleep(0)
        answer.set_result(True)
        step.cancel()
        await step

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(stop_as_it_answers())
