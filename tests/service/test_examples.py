"""The docs of the service, against a live one."""

import os
import re
import subprocess
import sys

import pytest

from tests.service.serving import TOKEN
from tests.support.programs import need
from tests.support.project import ROOT
from tests.support.site import html
from tests.test_docs import blocks


@pytest.fixture
def run_examples(service, site, tmp_path):
    web = site({"/": html("/about"), "/about": html(title="About")})

    def run(name, language, *program):
        code = "\n".join(code for code in blocks(ROOT / "docs" / name, language) if "run_job" not in code)
        code = code.replace("https://example.org/", web.url()).replace("http://127.0.0.1:8080", service.url)
        environment = {"SPONGE_TOKEN": TOKEN, "PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        done = subprocess.run(
            [*program, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=100
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.replace(web.origin, "")

    return run


def test_the_service_s_example_submits_a_job(run_examples, tmp_path):
    need("curl")
    (tmp_path / "sponge-service").mkdir()
    (tmp_path / "sponge-service" / "token").write_text(f"{TOKEN}\n")
    assert '"start_url":"/"' in run_examples("service.md", "sh", "bash", "-e")


def test_the_api_s_example_searches_and_saves_a_result(run_examples, tmp_path):
    need("curl")
    assert '"title":"About"' in run_examples("api.md", "sh", "bash", "-e")
    [result] = tmp_path.glob("*-run-1.csv")
    assert "/about,About,200" in result.read_text()


def test_the_client_s_examples_save_a_result_and_edit_the_job(run_examples, tmp_path):
    assert run_examples("python.md", "python", sys.executable).splitlines() == [
        "finished",
        "/about About",
        "gone /about",
    ]
    assert "/about,About,200" in (tmp_path / "pages.csv").read_text()


def test_the_reference_and_openapi_have_the_same_routes(service):
    def shape(path):
        return re.sub(r"{\w+}|\b[A-Z]+\b", "*", path)

    documented = set()
    for cell in re.findall(r"^\| (`(?:GET|POST|PUT|DELETE)\b.*?) \|", (ROOT / "docs" / "api.md").read_text(), re.M):
        methods, last_method, folder = [], "", ""
        for method, path in re.findall(r"`([A-Z]*) ?([^`?]*)[^`]*`", cell):
            if not method:  # Another ending of the path before it.
                documented.add((last_method, shape(folder + path)))
            elif path:
                documented |= {(each.lower(), shape(path)) for each in (*methods, method)}
                methods, last_method, folder = [], method.lower(), path.rpartition("/")[0]
            else:
                methods.append(method)
    described = {
        (method, shape(path)) for path, each in service.get("/openapi.json")["paths"].items() for method in each
    }
    assert documented == described | {("post", "/sign-out")}  # The guard before the routes answers that one.
