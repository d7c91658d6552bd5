"""Workers are killed and frozen, and Redis restarts, in a seeded order. SPONGE_CHAOS_SEED picks another."""

import os
import random
import signal
import socket
import struct
import time
from itertools import pairwise
from typing import NamedTuple

from tests.cluster.fleet import WORKER_TIMEOUT, all_urls, asked_for
from tests.support.programs import wait_for
from tests.support.site import html

DELAY = 0.25
TIME_SLICES = 0.05
"""For how long a busy system may keep a worker between its look at the clock and its write."""
STRANDS = 8
SO_TIMESTAMP = getattr(socket, "SO_TIMESTAMP", 29)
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


class Arrival(NamedTuple):
    at: float
    sender: str


def arrivals_at(site):
    """Lists the site's requests with the kernel's times, as a busy server would note some late."""
    arrivals = []

    class Stamping(site.RequestHandlerClass):
        def handle_one_request(self):
            _, stamps, _, _ = self.connection.recvmsg(1, socket.CMSG_SPACE(16), socket.MSG_PEEK)
            self.stamp = stamps[0][2] if stamps else None
            super().handle_one_request()

        def do_GET(self):
            seconds, microseconds = struct.unpack("ll", self.stamp)
            arrivals.append(Arrival(seconds + microseconds / 1e6, self.headers["X-Sender"]))
            super().do_GET()

    site.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
    site.RequestHandlerClass = Stamping
    return arrivals


def gaps_between(arrivals, thaws):
    """A worker may be frozen between its look at the clock and its write, so that one request cannot be on time."""
    held_up = {
        min((each for each in arrivals if each.sender == sender and 0 <= each.at - at < 1), default=None)
        for at, sender in thaws
    }
    return [later.at - earlier.at for earlier, later in pairwise(sorted(set(arrivals) - held_up))]


def test_every_record_comes_once_and_the_delay_is_kept(site, fleet, durable_redis):
    chance = random.Random(int(os.environ.get("SPONGE_CHAOS_SEED", 1)))
    sites = [site(strands(2000)) for _ in range(6)]
    job = {"start_urls": [each.url() for each in sites], "politeness": {"delay": DELAY}}
    crew = fleet(3, **job, writers=[{"type": "jsonl"}, {"type": "warc"}])
    arrivals, thaws = list(map(arrivals_at, sites)), []
    for host in crew.hosts:
        host.job["http"] = {"headers": {"X-Sender": host.folder.name}}  # Jobs may differ in their headers' values.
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
            thaws.append((time.time(), victims[0].folder.name))
            os.killpg(crew.processes[victims[0]].pid, signal.SIGCONT)

    for each in sites:
        cut_short(each)
    assert crew.wait() == [0, 0, 0], crew.said()
    finisher = crew.finisher()
    assert finisher.urls() == all_urls(sites)
    assert (finisher.summary()["outcome"], finisher.summary()["pages"]) == ("finished", len(all_urls(sites)))
    assert sorted(line[3] for line in finisher.log() if line[1] == "200") == all_urls(sites)
    assert [len(each) for each in arrivals] == [len(each.log) for each in sites]
    gaps = [gap for each in arrivals for gap in gaps_between(each, thaws)]
    assert [gap for gap in gaps if gap < DELAY - TIME_SLICES] == []
    finisher.sponge("verify", *(host.dir for host in crew.hosts))
