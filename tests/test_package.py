"""The wheel, outside the checkout, and crawl directories that released versions stored."""

import ast
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from collections import defaultdict

import requests

from tests.support.programs import Server, unused_port
from tests.support.project import ROOT, clean_environment, copy_sources
from tests.support.site import pyramid


def test_the_wheel_crawls_and_serves(tmp_path, site):
    source, home = tmp_path / "source", tmp_path / "home"
    source.mkdir()
    copy_sources(source)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index"]
    subprocess.run([*pip, "wheel", *offline, "--no-build-isolation", "--wheel-dir", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    shutil.rmtree(source)
    files = (path for path in (ROOT / "spongescrapy").rglob("*.*") if "__pycache__" not in path.parts)
    assert {str(path.relative_to(ROOT)) for path in files} <= set(zipfile.ZipFile(wheel).namelist())

    venv.create(home)
    subprocess.run([*pip, "--python", home / "bin" / "python", "install", *offline, wheel], check=True)
    # The dependencies are borrowed. A folder that is added this way does not bring the editable install along.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    place = {"cwd": home, "env": clean_environment()}
    where = subprocess.check_output([home / "bin/python", "-c", "import spongescrapy as s; print(s.__file__)"], **place)
    assert where.decode().startswith(str(home))

    aim = ["--set", f"start_urls={site(pyramid(3)).url()}", "--set", "politeness.delay=0"]
    subprocess.run([home / "bin/sponge", "crawl", "first-100", *aim], check=True, **place)
    assert len((home / "crawls/first-100/latest/url.txt").read_text().split()) == 3
    port = unused_port()
    with (
        Server([home / "bin/sponge", "serve", "--port", port, "--token", "secret"], port, **place),
        requests.Session() as http,
    ):
        http.trust_env = False
        assert "app.js" in http.get(f"http://127.0.0.1:{port}/", auth=("", "secret"), timeout=30).text


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in (ROOT / "spongescrapy").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef) and node.name != "Options":
                places[node.name].append(str(path.relative_to(ROOT)))
    assert "Frontier" in places
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
