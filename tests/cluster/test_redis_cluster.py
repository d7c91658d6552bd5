"""A job on a Redis Cluster, through a slot that moves and a primary that dies."""

import time
from contextlib import ExitStack

import pytest
import redis
from redis.crc import key_slot

from spongescrapy.errors import EvictedError, StoreUnavailableError
from spongescrapy.frontier.model import Batch, LeaseRequest
from tests.frontier.test_redis_faults import begin, connect, tasks, when_available
from tests.support.programs import Redis, unused_port, wait_for
from tests.support.site import html, pyramid

SLOT = key_slot(b"job")


class Node(Redis):
    def __init__(self, folder):
        folder.mkdir()
        self.bus = unused_port()
        cluster = ["--cluster-enabled", "yes", "--cluster-port", self.bus, "--cluster-node-timeout", 1500]
        super().__init__(folder, *cluster, "--repl-diskless-sync-delay", 0, "--repl-ping-replica-period", 1)
        self.admin = redis.Redis.from_url(self.url, protocol=2)

    def cluster(self, *args):
        return self.admin.execute_command("CLUSTER", *args)


@pytest.fixture
def nodes(tmp_path):
    """Three primaries, of which the second has the job's slot, and a replica of the third."""
    with ExitStack() as stack:
        nodes = [stack.enter_context(Node(tmp_path / f"node{number}")) for number in range(4)]
        ranges = [(0, SLOT - 2), (SLOT - 1, SLOT), (SLOT + 1, 16383)]
        for epoch, (node, slots) in enumerate(zip(nodes, ranges, strict=False), 1):
            node.cluster("SET-CONFIG-EPOCH", epoch)
            node.cluster("ADDSLOTSRANGE", *slots)
        for node in nodes[1:]:
            node.cluster("MEET", "127.0.0.1", nodes[0].port, nodes[0].bus)
        wait_for(lambda: all(b"cluster_state:ok" in node.cluster("INFO") for node in nodes))
        nodes[3].cluster("REPLICATE", nodes[2].cluster("MYID"))
        yield nodes


def move_slot(source, target, midway):
    target.cluster("SETSLOT", SLOT, "IMPORTING", source.cluster("MYID"))
    source.cluster("SETSLOT", SLOT, "MIGRATING", target.cluster("MYID"))
    for key in source.cluster("GETKEYSINSLOT", SLOT, 1000):
        source.admin.execute_command("MIGRATE", "127.0.0.1", target.port, key, 0, 5000)
        midway()
    for node in (target, source):
        node.cluster("SETSLOT", SLOT, "NODE", target.cluster("MYID"))


def test_no_call_is_half_done_while_the_slot_moves(nodes, tmp_path):
    frontier, token = begin(nodes[0].url, tmp_path)
    assert [bool(node.admin.dbsize()) for node in nodes[:3]] == [False, True, False]
    refusals = []

    def commit():
        with pytest.raises(StoreUnavailableError, match="slot is moving") as caught:
            frontier.commit(token, Batch(found=tasks(9), log=[b"never"]))
        refusals.append(caught)

    move_slot(nodes[1], nodes[2], commit)
    assert len(refusals) > 5
    with pytest.raises(EvictedError):
        when_available(lambda: frontier.lease(token, LeaseRequest()))
    other = connect(nodes[0].url, tmp_path)
    assert (other.status().queued, other.read(0, 9)) == (3, [(1, b"entry")])
    keys, token = [visit.task.key for visit in other.visits()], other.join("one")
    other.drop(keys)
    assert other.lease(token, LeaseRequest()).drained
    redis.RedisCluster.from_url(nodes[0].url).rpush("job:start_urls", "http://a.test/pushed")
    assert not other.lease(token, LeaseRequest()).drained


def test_the_redis_writer_says_that_it_cannot_use_a_cluster(nodes, site, project):
    writer = {"type": "redis", "url": nodes[0].url, "stream": "job"}
    job = project(start_urls=[site({"/": html()}).url()], writers=[writer])
    assert "is part of a Redis Cluster" in job.crawl(code=1).stderr


def test_a_crawl_outlives_a_move_and_the_death_of_the_node_that_it_was_given(nodes, site, project):
    is_over, pages = [], pyramid(60, delay=0.05)
    web = site(pages | {"/5": lambda asked: wait_for(lambda: is_over, 90) and pages["/5"], "/pushed": html()})
    job = project(name="job", start_urls=[web.url()], concurrency=2, http={"timeout": 100})
    redis.RedisCluster.from_url(nodes[0].url).rpush("job:start_urls", web.url("/pushed"))
    process = job.start("--redis", nodes[2].url)
    wait_for(lambda: len(web.counts()) > 10)
    move_slot(nodes[1], nodes[2], lambda: time.sleep(0.02))
    wait_for(lambda: "The store is back" in job.said() and nodes[3].admin.dbsize() > 5)
    written = nodes[2].admin.info()["master_repl_offset"]
    wait_for(lambda: nodes[3].admin.info()["slave_repl_offset"] >= written)
    wait_for(lambda: any(first <= SLOT <= last and len(held) == 2 for first, last, *held in nodes[3].cluster("SLOTS")))
    nodes[2].kill()
    is_over.append(True)
    assert process.wait(90) == 0, job.said()
    assert job.urls() == sorted(map(web.url, web.pages))
    assert nodes[3].admin.info()["role"] == "master"
