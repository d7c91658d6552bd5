"""A MariaDB server of its own, on a loopback port."""

import subprocess
from contextlib import closing

import pymysql

from tests.support.programs import Server, need, unused_port, wait_for


class MariaDB(Server):
    password = "my-S3cret"

    def __init__(self, folder):
        port = unused_port()
        # Latin-1 is the default of many installations.
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M", "--debug-no-sync"]
        common += ["--innodb-buffer-pool-size=16M", "--character-set-server=latin1", f"--tmpdir={folder}"]
        subprocess.run([need("mariadb-install-db"), *common, "--skip-test-db"], check=True, capture_output=True)
        (folder / "init.sql").write_text(
            "create database if not exists test;\n"
            f"grant all on *.* to sponge@'127.0.0.1' identified by '{self.password}';\n"
        )
        own = ["--user=root", "--bind-address=127.0.0.1", f"--port={port}", "--socket=socket", "--skip-name-resolve"]
        super().__init__([need("mariadbd"), *common, *own, f"--init-file={folder}/init.sql"], port)
        self.url = f"mariadb://sponge:{self.password}@127.0.0.1:{port}/test"

    def start(self):
        super().start()
        wait_for(self._answers)
        return self

    def query(self, statement):
        login = {"user": "sponge", "password": self.password, "database": "test", "autocommit": True}
        connection = pymysql.connect(host="127.0.0.1", port=self.port, sql_mode="ANSI_QUOTES", **login)
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())

    def _answers(self):
        try:
            return self.query("select 1")
        except pymysql.OperationalError:
            return False
