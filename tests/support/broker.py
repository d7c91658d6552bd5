"""Debian's ActiveMQ, speaking STOMP on a loopback port."""

import os
import queue
import uuid
from pathlib import Path

from tests.support.programs import Server, need, unused_port

os.environ.setdefault("STOMP_SKIP_HOSTNAME_SCAN", "1")

import stomp

HOME = Path("/usr/share/activemq")
# Spring finds both schemas in its jars.
CONFIG = """<beans xmlns="http://www.springframework.org/schema/beans"
  xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans
    http://www.springframework.org/schema/beans/spring-beans-2.0.xsd
    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" dataDirectory="{folder}/data">
    <persistenceAdapter>
      <kahaDB directory="{folder}/data/kahadb" journalMaxFileLength="1mb" preallocationScope="none"
        journalDiskSyncStrategy="never" enableIndexDiskSyncs="false"/>
    </persistenceAdapter>
    <plugins><simpleAuthenticationPlugin><users>
      <authenticationUser username="sponge" password="{password}" groups="users"/>
    </users></simpleAuthenticationPlugin>
    <authorizationPlugin><map><authorizationMap><authorizationEntries>
      <authorizationEntry queue="*" read="users" write="users" admin="users"/>
      <authorizationEntry queue="closed.>" read="users" write="nobody" admin="users"/>
      <authorizationEntry topic=">" read="users" write="users" admin="users"/>
    </authorizationEntries></authorizationMap></map></authorizationPlugin></plugins>
    <transportConnectors><transportConnector uri="stomp://127.0.0.1:{port}"/></transportConnectors>
  </broker>
</beans>
"""


class Broker(Server):
    password = "mq-S3cret"

    def __init__(self, folder):
        need("activemq")
        port = unused_port()
        (folder / "activemq.xml").write_text(CONFIG.format(folder=folder, port=port, password=self.password))
        (folder / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
        places = {"home": HOME, "base": folder, "conf": folder, "data": folder / "data"}
        java = [need("java"), "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto"]
        java += [f"-Djdk.net.hosts.file={folder}/hosts", *(f"-Dactivemq.{key}={path}" for key, path in places.items())]
        command = [*java, "-jar", HOME / "bin" / "activemq.jar", "start", f"xbean:file:{folder}/activemq.xml"]
        super().__init__(command, port, cwd=folder)
        self.url = f"stomp://sponge:{self.password}@127.0.0.1:{port}"

    def drain(self, destination):
        """Takes all the frames that a queue holds."""
        frames, end = queue.SimpleQueue(), uuid.uuid4().hex
        listener = stomp.ConnectionListener()
        listener.on_message = frames.put
        connection = stomp.Connection12([("127.0.0.1", self.port)])
        connection.set_listener("frames", listener)
        connection.connect("sponge", self.password, wait=True)
        try:
            connection.send(destination, end, headers={"persistent": "true"})
            connection.subscribe(destination, id="drain")
            return list(iter(lambda: frame if (frame := frames.get(timeout=30)).body != end else None, None))
        finally:
            connection.transport.disconnect_socket()
