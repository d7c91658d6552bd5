"""`sponge completion`, in the shells themselves."""

import os
import re
import select
import subprocess
import time

import pytest

from spongescrapy.cli.main import main
from tests.support.programs import need

LINES = {
    "cr": "crawl",
    "crawl my-j": "crawl my-job.json",
    "crawl job --new-": "crawl job --new-run",
    "crawl job --dir my-j": "crawl job --dir my-job.json",
    "history imp": "history import",
    "search . tides --js": "search . tides --json",
    "completion z": "completion zsh",
}


@pytest.fixture
def script(tmp_path, capsys, shell):
    (tmp_path / "my-job.json").touch()
    assert main(["completion", shell]) == 0
    (tmp_path / "script").write_text(capsys.readouterr().out)


def read_until(terminal, pattern):
    seen, give_up = "", time.monotonic() + 60
    while not (match := re.search(pattern, seen)):
        assert select.select([terminal], [], [], max(give_up - time.monotonic(), 0))[0], seen
        seen += os.read(terminal, 4096).decode(errors="replace")
    return match


@pytest.mark.parametrize(
    ("shell", "flags", "setup"), [("bash", "--norc", ""), ("zsh", "-f", "autoload compinit; compinit -Du; ")]
)
@pytest.mark.usefixtures("script")
def test_a_tab_completes_the_line(tmp_path, shell, flags, setup):
    terminal, inner = os.openpty()
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "TERM": "vt100", "PS1": "ready%"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    process = subprocess.Popen(
        [need(shell), flags, "-i"], cwd=tmp_path, env=environment, start_new_session=True, **streams
    )
    try:
        read_until(terminal, "ready")
        os.write(terminal, f'{setup}eval "$(cat script)"; sponge() {{ echo "<$*>"; }}; sponge set\n'.encode())
        read_until(terminal, r"(?s)<set>.*ready")
        for typed, whole in LINES.items():
            os.write(terminal, f"sponge {typed}\t\n".encode())
            assert read_until(terminal, r"(?s)<([^<>]*)>.*ready")[1] == whole
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(inner)


@pytest.mark.parametrize("shell", ["fish"])
@pytest.mark.usefixtures("script")
def test_fish_offers_the_same(tmp_path, shell):
    commands = "; ".join(["source script", *(f"complete -C 'sponge {typed}' | head -n 1" for typed in LINES)])
    offers = subprocess.check_output([need(shell), "-c", commands], cwd=tmp_path, text=True).splitlines()
    assert [offer.split("\t")[0] for offer in offers] == [whole.split()[-1] for whole in LINES.values()]
