"""Several hosts' copies of one job, on one Redis."""

from contextlib import closing

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import StoreError
from tests.support.programs import wait_for

WORKER_TIMEOUT = 3


class Fleet:
    def __init__(self, hosts, url):
        self.hosts, self.url, self.processes = hosts, url, {}
        for host in hosts:
            host.env["SPONGE_WORKER_TIMEOUT"] = str(WORKER_TIMEOUT)

    def start(self, *hosts, flags=()):
        for host in hosts or self.hosts:
            self.processes[host] = host.start("--redis", self.url, "--run-key", "today", *flags)

    def wait(self, seconds=90):
        """Each host's exit code."""
        codes = [self.processes[host].wait(seconds) for host in self.hosts]
        assert "Traceback" not in self.said(), self.said()
        return codes

    def said(self):
        return "\n".join(host.said() for host in self.hosts)

    def at_work(self):
        """The hosts that have shown a sign of life just now, each with what the store knows of it."""
        directories = [CrawlDirectory(host.dir) for host in self.hosts]
        if not all(directory.exists() and directory.backend for directory in directories):
            return {}
        try:
            with closing(directories[0].open_frontier()) as frontier:
                workers = frontier.status().workers
        except StoreError:
            return {}
        hosts = {directory.id: host for directory, host in zip(directories, self.hosts, strict=True)}
        return {hosts[worker.name.partition("-")[0]]: worker for worker in workers if worker.silent_for < 1}

    def wait_for_all(self):
        wait_for(lambda: len(self.at_work()) == len(self.hosts))

    def coordinator(self):
        return next((host for host, worker in self.at_work().items() if worker.coordinator), None)

    def finisher(self):
        """The one host whose directory has the run's output."""
        (host,) = [host for host in self.hosts if host.output("summary.json").exists()]
        return host


def all_urls(sites):
    return sorted(site.url(path) for site in sites for path in site.pages)


def asked_for(sites):
    return sum(len(site.requests()) for site in sites)
