"""Workers are killed and frozen, and Redis restarts, in a seeded order. SPONGE_CHAOS_SEED picks another."""

import os
import random
import signal
import time
from itertools import accumulate, pairwise

from tests.cluster.fleet import WORKER_TIMEOUT, all_urls, asked_for
from tests.support.programs import wait_for
from tests.support.site import html

DELAY = 0.25
STRANDS = 8
MISHAPS = [
    ("kill", "coordinator"),
    ("freeze", "coordinator"),
    ("kill", "other"),
    ("freeze", "other"),
    ("restart", "redis"),
    ("kill", "all"),
]


def strands(length):
    """A home page that starts several chains of pages. A chain goes on only to pages that the site still has."""
    pages = {"/": html(*(f"/{number}" for number in range(STRANDS)))}
    for number in range(length):
        link = f"/{number + STRANDS}"
        pages[f"/{number}"] = lambda asked, link=link: html(*pages.keys() & {link}, title=link, delay=0.05)
    return pages


def cut_short(site):
    """Takes away the pages that nothing has linked to yet, and the crawl is not about to reach."""
    furthest = max(int(path[1:] or 0) for path in site.counts())
    for path in [path for path in site.pages if int(path[1:] or 0) > furthest + 2 * STRANDS]:
        del site.pages[path]


def most_early(gaps):
    """By how many seconds the hastiest series of requests was ahead of the delay."""
    return max(accumulate(gaps, lambda ahead, gap: max(0, ahead + DELAY - gap), initial=0))


def test_every_record_comes_once_and_the_delay_is_kept(site, fleet, durable_redis):
    chance = random.Random(int(os.environ.get("SPONGE_CHAOS_SEED", 1)))
    sites = [site(strands(2000)) for _ in range(6)]
    job = {"start_urls": [each.url() for each in sites], "politeness": {"delay": DELAY}}
    crew = fleet(3, **job, writers=[{"type": "jsonl"}, {"type": "warc"}])
    crew.start()

    for mishap, whom in chance.sample(MISHAPS, len(MISHAPS)):
        crew.wait_for_all()
        goal = asked_for(sites) + chance.randint(5, 20)
        wait_for(lambda goal=goal: asked_for(sites) >= goal)
        leader = wait_for(crew.coordinator)
        other = chance.choice([host for host in crew.hosts if host is not leader])
        victims = {"coordinator": [leader], "other": [other], "all": crew.hosts, "redis": []}[whom]
        if mishap == "restart":
            durable_redis.kill()
            time.sleep(chance.uniform(0, 2))
            durable_redis.start()
        elif mishap == "kill":
            for host in victims:
                host.kill()
            time.sleep(chance.uniform(0, WORKER_TIMEOUT + 1))
            crew.start(*victims)
        else:
            os.killpg(crew.processes[victims[0]].pid, signal.SIGSTOP)
            time.sleep(WORKER_TIMEOUT + chance.uniform(0.5, 1.5))
            os.killpg(crew.processes[victims[0]].pid, signal.SIGCONT)

    for each in sites:
        cut_short(each)
    assert crew.wait() == [0, 0, 0], crew.said()
    finisher = crew.finisher()
    assert finisher.urls() == all_urls(sites)
    assert (finisher.summary()["outcome"], finisher.summary()["pages"]) == ("finished", len(all_urls(sites)))
    assert sorted(line[3] for line in finisher.log() if line[1] == "200") == all_urls(sites)
    # A request that a freeze or a busy machine holds up on its way shortens one gap. Hosts change hands far more often.
    gaps = [[b - a for a, b in pairwise(sorted(asked.at for asked in each.log))] for each in sites]
    assert sum(gap < DELAY / 2 for series in gaps for gap in series) <= 3
    assert max(map(most_early, gaps)) < 1.5 * DELAY
    finisher.sponge("verify", *(host.dir for host in crew.hosts))
