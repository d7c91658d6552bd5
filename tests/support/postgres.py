"""A PostgreSQL cluster of its own, and PgBouncer, on loopback ports."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.programs import Server, need, unprivileged, unused_port, wait_for


class Postgres(Server):
    password = "pg-S3cret"

    def __init__(self):
        programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb, postgres = need("initdb", *programs), need("postgres", *programs)
        # Not under pytest's folder, which the postgres user may not enter.
        self._folder = Path(tempfile.mkdtemp(prefix="sponge-postgres-"))
        (self._folder / "password").write_text(self.password)
        popen = {"cwd": self._folder}
        if os.geteuid() == 0:
            popen |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, "postgres")
        setup = ["-D", "data", "-U", "sponge", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync"]
        subprocess.run([initdb, *setup, "--locale", "C"], check=True, capture_output=True, **popen)
        port = unused_port()
        super().__init__([postgres, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"], port, **popen)
        self.url = f"postgresql://sponge:{self.password}@127.0.0.1:{port}/postgres"

    def start(self):
        super().start()
        wait_for(self._answers)
        return self

    def stop(self):
        self.process.send_signal(signal.SIGINT)  # SIGTERM would wait for the clients to leave.
        self.process.wait(30)

    def query(self, statement):
        with psycopg.connect(self.url) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _answers(self):
        try:
            return self.query("select 1")
        except psycopg.OperationalError:
            return False

    def __exit__(self, *error):
        super().__exit__(*error)
        shutil.rmtree(self._folder)


class PgBouncer(Server):
    """In transaction mode, with one connection to the cluster that all its clients share."""

    def __init__(self, cluster, folder):
        port = unused_port()
        (folder / "users.txt").write_text(f'"sponge" "{cluster.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={cluster.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users.txt\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        folder.chmod(0o755)
        super().__init__([need("pgbouncer"), "pgbouncer.ini"], port, cwd=folder, **unprivileged())
        self.url = cluster.url.replace(f":{cluster.port}/", f":{port}/")
