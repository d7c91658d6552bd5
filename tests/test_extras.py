"""The plain install, and each extra alone.

The other extras' packages are hidden from imports. Under `make floors`, each is really installed by itself.
"""

import ast
import json
import os
import re
import subprocess
import sys

import pytest
import requests

from tests.support.programs import Server, unused_port
from tests.support.project import ROOT, clean_environment
from tests.support.site import html

SETUP = (ROOT / "setup.py").read_text()
EXTRAS = ast.literal_eval(re.search(r"^EXTRAS = (\{.*?^\})", SETUP, re.M | re.S)[1])
JOBS = {
    "sql": {"writers": [{"type": "sql", "url": "sqlite:///a.db"}]},
    "postgres": {"writers": [{"type": "sql", "url": "postgresql://db.test/a"}]},
    "mysql": {"writers": [{"type": "sql", "url": "mariadb://db.test/a"}]},
    "stomp": {"writers": [{"type": "stomp", "url": "stomp://broker.test", "destination": "/queue/a"}]},
}
COMMANDS = """
import contextlib, io, json, sys
from spongescrapy.cli.main import main
results = []
for command in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
        results.append([main(command), out.getvalue()])
print(json.dumps(results))
"""


def modules(extra):
    return {re.match(r"[\w-]+", package)[0].replace("-", "_") for package in EXTRAS.get(extra, ())}


def install(extra, folder):
    """Gives the Python and the environment of an install with only this extra."""
    if uv := os.environ.get("SPONGE_TEST_UV"):
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "venv"], check=True)
        lowest = ["--resolution", "lowest-direct", "--editable", f"{ROOT}[{extra}]" if extra else ROOT]
        subprocess.run([uv, "pip", "install", "--quiet", "--python", folder / "venv", *lowest], check=True)
        return folder / "venv/bin/python", clean_environment()
    hidden = set().union(*map(modules, EXTRAS)) - modules(extra)
    (folder / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({sorted(hidden)}))")
    return sys.executable, clean_environment() | {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize("extra", [None, *EXTRAS])
def test_an_extra_brings_its_own_features_and_names_the_others(extra, tmp_path):
    python, environment = install(extra, tmp_path)
    for name, job in JOBS.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"start_urls": ["https://site.test/"]} | job))
    commands = [["schema"], ["completion", "bash"], *(["validate", f"{name}.json"] for name in JOBS)]
    said = subprocess.check_output([python, "-c", COMMANDS, json.dumps(commands)], cwd=tmp_path, env=environment)
    (_, schema), (code, _), *checks = json.loads(said)
    assert ("SqlOptions" in json.loads(schema)["$defs"], code) == (True, 0)
    for name, (code, words) in zip(JOBS, checks, strict=True):
        is_installed = modules(name) <= modules(extra)
        assert (code == 0, "pip install" in words) == (is_installed, not is_installed), words


def test_the_plain_install_crawls_and_names_the_extra_for_the_service(tmp_path, site):
    python, environment = install(None, tmp_path)

    def sponge(*args):
        command = [python, "-m", "spongescrapy", *args]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=100)

    web = site({"/": html(text="Spring tides")})
    assert (done := sponge("crawl", "docs-search", "--set", f"start_urls={web.url()}")).returncode == 0, done.stderr
    assert web.url() in sponge("search", "crawls/docs-search", "tides").stdout
    assert "pip install" in sponge("serve", "--port", str(unused_port())).stderr


def test_the_service_gives_the_schema_with_its_own_extra_alone(tmp_path):
    python, environment = install("serve", tmp_path)
    port = unused_port()
    command = [python, "-m", "spongescrapy", "serve", "--port", port, "--token", "secret"]
    with Server(command, port, cwd=tmp_path, env=environment), requests.Session() as http:
        http.trust_env = False
        schema = http.get(f"http://127.0.0.1:{port}/api/schema", auth=("", "secret"), timeout=60).json()
    assert "SqlOptions" in schema["$defs"]


def test_every_dependency_has_a_floor():
    required = ast.literal_eval(re.search(r"install_requires=(\[.*?^    \])", SETUP, re.M | re.S)[1])
    packages = [*required, *(package for each in EXTRAS.values() for package in each)]
    assert [package for package in packages if ">=" not in package.partition(";")[0]] == []
