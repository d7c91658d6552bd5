"""OpenSearch and Meilisearch on loopback ports."""

import os
import shutil
import tempfile
from pathlib import Path

import requests

from tests.support.programs import CONDA_PROGRAMS, Server, need, unprivileged, unused_port, wait_for


class SearchServer(Server):
    credentials = {}

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def ask(self, method, path, body=None):
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {self.credentials['api_key']}"} if self.credentials else {}
            return session.request(method, self.url + path, json=body, headers=headers, timeout=90)

    def call(self, method, path, body=None):
        response = self.ask(method, path, body)
        assert response.ok, response.text
        return response.json()


class OpenSearch(SearchServer):
    type = "opensearch"

    def __init__(self):
        program = Path(need("opensearch", CONDA_PROGRAMS))
        installed = program.resolve().parents[1]
        # A home of its own, where another user may enter. With one module it starts much sooner.
        home = self._home = Path(tempfile.mkdtemp(prefix="sponge-opensearch-"))
        for name in ("lib", "agent", "config", "modules/transport-netty4"):
            shutil.copytree(installed / name, home / name)
        for name in ("plugins", "extensions", "logs", "tmp"):
            (home / name).mkdir()
        (home / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
        if user := unprivileged().get("user"):
            for path in (home, *home.rglob("*")):
                shutil.chown(path, user)
        port = unused_port()
        settings = ["discovery.type=single-node", "network.host=127.0.0.1", f"http.port={port}", "transport.port=0"]
        settings += ["cluster.routing.allocation.disk.threshold_enabled=false", "http.max_content_length=1mb"]
        # Not through its script, which starts Java three more times.
        java = [shutil.which("java", path=program.parent) or need("java"), "-Xmx256m", "-XX:+UseSerialGC"]
        java += [
            "-XX:TieredStopAtLevel=1",
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:-BytecodeVerificationRemote",
            "-javaagent:agent/opensearch-agent.jar",
        ]
        java += [f"-Dopensearch.path.home={home}", f"-Dopensearch.path.conf={home}/config", "-Dlog4j2.disable.jmx=true"]
        java += [
            f"-Djava.io.tmpdir={home}/tmp",
            f"-Djdk.net.hosts.file={home}/hosts",
            "-Dopensearch.distribution.type=tar",
        ]
        command = [
            *java,
            "-cp",
            f"{home}/lib/*",
            "org.opensearch.bootstrap.OpenSearch",
            *(f"-E{each}" for each in settings),
        ]
        super().__init__(command, port, cwd=home, **unprivileged())

    def start(self):
        super().start()
        wait_for(lambda: self.ask("GET", "/_cluster/health?wait_for_status=yellow").ok)
        return self

    def documents(self, index):
        self.call("POST", f"/{index}/_refresh")
        return [hit["_source"] for hit in self.call("GET", f"/{index}/_search?size=1000")["hits"]["hits"]]

    def search(self, index, words):
        hits = self.call("POST", f"/{index}/_search", {"query": {"match": {"text": words}}})["hits"]["hits"]
        return [hit["_source"]["url"] for hit in hits]

    def drop(self, index):
        self.call("DELETE", f"/{index}")

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self._home)


class Meilisearch(SearchServer):
    type = "meilisearch"
    credentials = {"api_key": "the-master-key-of-the-tests"}

    def __init__(self, folder):
        port = unused_port()
        command = [need("meilisearch", CONDA_PROGRAMS), "--no-analytics", "--http-addr", f"127.0.0.1:{port}"]
        limits = ["--max-indexing-memory", "64Mb", "--http-payload-size-limit", "1Mb"]
        super().__init__([*command, *limits, "--master-key", self.credentials["api_key"]], port, cwd=folder)

    def finish(self, method, path, body=None):
        task = f"/tasks/{self.call(method, path, body)['taskUid']}"
        wait_for(lambda: self.call("GET", task)["status"] == "succeeded")

    def documents(self, index):
        return self.call("GET", f"/indexes/{index}/documents?limit=1000")["results"]

    def search(self, index, words):
        return [hit["url"] for hit in self.call("POST", f"/indexes/{index}/search", {"q": words})["hits"]]

    def drop(self, index):
        self.finish("DELETE", f"/indexes/{index}")
