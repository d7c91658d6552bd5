import io
import json

import jsonschema
import pytest

from spongescrapy.cli.main import main
from spongescrapy.job.editors import job_schema
from spongescrapy.job.loading import load_job
from spongescrapy.job.reference import reference
from tests.job.support import SEED, build, mistakes
from tests.net.servers import write_certificates
from tests.support.project import ROOT

EXAMPLES = sorted((ROOT / "jobs").glob("*.json"))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def editor():
    schema = json.loads(json.dumps(job_schema()))
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_is_valid_and_can_be_aimed(path, editor, caplog):
    assert load_job(path.stem, ["start_urls=localhost:81"]).start_urls == ["http://localhost:81"]
    assert not caplog.records
    editor.validate(json.loads(path.read_bytes()))


@pytest.mark.parametrize(
    "keys",
    [
        {"$schema": "job.schema.json", "exclude": "a", "max_pages": "${N}", "max_depth": None, "scope": "${S:-any}"},
        {"check_links": True, "traps": False, "http": {"render": "/app", "headers": {"DNT": 1}}},
        {"traps": {"crowd": False}, "hosts": {"a.example": {"politeness": {"delay": "1.5"}}}},
        {"writers": "urls", "extractors": {"type": "fields", "each": "li", "fields": {"a": "a", "b": {"xpath": "."}}}},
        {"writers": ["print", {"type": "csv", "path": "a.csv", "fields": ["url", {"name": "a", "field": "b"}]}]},
    ],
)
def test_the_schema_takes_what_the_loader_takes(editor, keys):
    build(environment={"N": "1"}, **keys)
    editor.validate({"start_urls": SEED, **keys})


@pytest.mark.parametrize(
    "keys",
    [
        {"max_page": 1},
        {"max_pages": "many"},
        {"concurrency": 0},
        {"http": {"timout": 1}},
        {"writers": [{"type": "jsonl", "pth": "a"}]},
        {"extractors": [{"type": "search"}]},
    ],
)
def test_the_schema_refuses_what_the_loader_refuses(editor, keys):
    assert mistakes(build, **keys)
    assert not editor.is_valid({"start_urls": SEED, **keys})


def test_the_reference_is_current():
    cure = "Run: python -m spongescrapy.job.reference > docs/reference.md"
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == reference(), cure
    assert "|  |\n" not in reference(), "A key has no description."


def test_validate(capsys):
    assert main(["validate", "first-100"]) == 0
    assert main(["validate", "first-100", "--set", "max_page=\x1b[2J", "--set", "\x1b[2J=1"]) == 2
    said = capsys.readouterr()
    assert "first-100 is valid" in said.out
    assert "max_pages" in said.err
    assert "\x1b" not in said.err


def test_output_is_utf_8_in_any_locale(monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(written := io.BytesIO(), encoding="ascii"))
    assert main(["validate", "first-100", "--set", "name=Zoë"]) == 0
    assert "Zoë is valid" in written.getvalue().decode()


def test_validate_reads_the_cookie_and_ca_files(tmp_path, capsys):
    write_certificates(tmp_path)
    (tmp_path / "cookies.txt").write_text("port.example\tFALSE\t/\tFALSE\t0\tid\t1\n")
    (tmp_path / "cookies.json").write_text('[{"name": "id"}]')

    def validate(http):
        job = {"start_urls": SEED, "http": http, "hosts": {"files.example": {"http": http}}}
        (tmp_path / "job.json").write_text(json.dumps(job))
        return main(["validate", str(tmp_path / "job.json")]), capsys.readouterr().err

    assert validate({"cookies_file": "cookies.txt", "ca_file": "ca.pem"}) == (0, "")
    for name, words in (("absent", ["no file"]), ("cookies.json", ["is JSON", "holds no certificate"])):
        code, said = validate({"cookies_file": name, "ca_file": name})
        assert code == 2
        assert all(each in said for each in ["has 4 mistakes", "hosts.files.example.http.ca_file", *words])


@pytest.mark.parametrize(
    ("http", "own", "code"),
    [
        ({"verify_tls": False, "ca_file": "junk.pem"}, {}, 0),
        ({"verify_tls": False}, {"ca_file": "junk.pem"}, 0),
        ({}, {"verify_tls": False, "ca_file": "junk.pem"}, 0),
        ({"verify_tls": False, "ca_file": "junk.pem"}, {"verify_tls": True}, 2),
    ],
)
def test_validate_reads_a_ca_file_only_where_certificates_are_checked(tmp_path, http, own, code):
    (tmp_path / "junk.pem").write_text("junk")
    job = {"start_urls": SEED, "http": http, "hosts": {"files.example": {"http": own}}}
    (tmp_path / "job.json").write_text(json.dumps(job))
    assert main(["validate", str(tmp_path / "job.json")]) == code


def test_convert_and_schema_print_json(capsys):
    assert main(["convert", "data-sponge"]) == 0
    assert json.loads(capsys.readouterr().out)["scope"] == "any"
    assert main(["schema"]) == 0
    assert "writer" in json.loads(capsys.readouterr().out)["$defs"]
    assert main(["convert", "first-100"]) == 2


def test_init_writes_a_job_and_overwrites_none():
    assert main(["init", "shop.example/a"]) == 0
    assert main(["init"]) == 2
    job = load_job("job.json")
    assert (job.name, job.start_urls) == ("shop.example", ["http://shop.example/a"])


def test_init_from_an_example(tmp_path):
    assert main(["init", "--like", "link-adit"]) == main(["init", "http://a b/"]) == main(["init", "a.json"]) == 2
    assert not list(tmp_path.iterdir())
    assert main(["init", SEED, "--like", "link-audit", "-o", "audit.json"]) == 0
    assert load_job("audit").check_links.fragments
