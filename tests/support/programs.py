"""Real programs on loopback ports."""

import contextlib
import os
import shutil
import socket
import subprocess
import time

import pytest

CONDA_PROGRAMS = "/opt/spongescrapy-tests/bin"
"""Where .ci/run puts the programs that Debian lacks."""

_given_ports = set()


def need(program, *folders):
    """The path of a program. Without it the test is skipped, or fails in CI."""
    path = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, folders)]))
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def unprivileged():
    """Arguments of `Popen` for a program that refuses to run as root."""
    return {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def wait_for(condition, seconds=40):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, f"waited {seconds} s in vain"
        time.sleep(0.02)
    return result


def unused_port():
    """A free port that no earlier call gave. The kernel may offer a port again before its server has bound it."""
    while True:
        with socket.socket() as holder:
            holder.bind(("127.0.0.1", 0))
            port = holder.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def is_open(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


class Server:
    """A program that listens on `port`, and can be stopped and started again."""

    def __init__(self, command, port, **popen):
        self.command, self.port, self.process = [str(part) for part in command], port, None
        self._popen = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | popen

    def start(self):
        self.process = subprocess.Popen(self.command, **self._popen)
        wait_for(lambda: is_open(self.port) or self.process.poll() is not None, 90)
        assert self.process.poll() is None, f"{self.command} ended with {self.process.returncode}"
        return self

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(15)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()


class Redis(Server):
    def __init__(self, folder, *options):
        port = unused_port()
        command = [need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", ""]
        super().__init__([*command, *options], port)
        self.url = f"redis://127.0.0.1:{port}/0"
