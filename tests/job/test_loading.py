import json
import random
import subprocess
import sys
import zipfile

import pytest

from spongescrapy.errors import JobError
from spongescrapy.job.datasponge import KEYS
from spongescrapy.job.loading import build_job, load_job
from spongescrapy.job.schema import Http, Job
from spongescrapy.job.secrets import from_stored, stored_form
from tests.job.support import SEED, build, mistakes


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_mistake_is_named_at_once():
    wrong = {"max_page": 5, "exclude": ["ok", "("], "writers": [{"type": "jsonll"}], "name": "${NO}", "seeds_file": "x"}
    with pytest.raises(JobError, match=r"job\.json has 5 mistakes") as caught:
        build(**wrong)
    assert set(dict(caught.value.mistakes)) == {"max_page", "exclude.1", "writers.0.type", "name", "seeds_file"}


@pytest.mark.parametrize(
    ("keys", "key", "cure"),
    [
        ({"maxPages": 5}, "maxPages", '"max_pages"'),
        ({"delay": 1}, "delay", '"politeness.delay"'),
        ({"http": {"max_pages": 1}}, "http.max_pages", '"max_pages"'),
        ({"http.timeout": 1}, "http.timeout", '"http": {"timeout"'),
        ({"hosts": {"a.example": {"delay": 1}}}, "hosts.a.example.delay", '"hosts.a.example.politeness.delay"'),
        ({"hosts": {"a.example:81": {}}}, "hosts.a.example:81", 'Write "a.example"'),
        ({"hosts": {"*.example": {}}}, "hosts.*.example", "no host name"),
        ({"hosts": {"a.example": {}, "A.example": {}}}, "hosts.A.example", "same host"),
        ({"identity": {"zzz": 1}}, "identity.zzz", "www, scheme, strip_params"),
        ({"max_pages": True}, "max_pages", "must be a number"),
        ({"max_pages": 1.5}, "max_pages", "whole number"),
        ({"concurrency": 0}, "concurrency", "at least 1"),
        ({"max_seconds": float("nan")}, "max_seconds", "a number"),
        ({"politeness": 3}, "politeness", "an object"),
        ({"scope": "site"}, "scope", '"host", "domain", "prefix" or "any"'),
        ({"exclude": "*.pdf"}, "exclude", ".*"),
        ({"exclude": ["\bword"]}, "exclude.0", "backspace"),
        ({"http": {"render": ["("]}}, "http.render.0", "no regular expression"),
        ({"recrawl": {"ignore": ["div["]}}, "recrawl.ignore.0", "no CSS selector"),
        ({"accept": "pdf"}, "accept", "application/pdf"),
        ({"name": "../up"}, "name", '"up"'),
        ({"name": ""}, "name", "cannot name a folder"),
        ({"http": {"headers": {"X-A": "1\r\nX-B: 2"}}}, "http.headers.X-A", "line break"),
        ({"http": {"headers": {"X A": "1"}}}, "http.headers.X A", "no header name"),
        ({"http": {"auth": {"user": "a"}}}, "http.auth.password", "missing"),
        ({"http": {"ca_file": "ca.pem"}}, "http.ca_file", "no file"),
        ({"hosts": {"a": {"http": {"cookies_file": "c"}}}}, "hosts.a.http.cookies_file", "no file"),
        ({"recovery_log": "/"}, "recovery_log", "folder"),
        ({"start_urls": []}, "start_urls", "seeds_file"),
        ({"start_urls": ["htps://example.org"]}, "start_urls.0", '"https"'),
        ({"start_urls": ["gopher://example.org"]}, "start_urls.0", "handlers"),
        ({"start_urls": ["http://exa mple.org"]}, "start_urls.0", "no URL"),
        ({"start_urls": ["http://example.org/a\tb"]}, "start_urls.0", "a tab"),
        ({"start_urls": ["http//example.org"]}, "start_urls.0", "no URL"),
        ({"start_urls": ["/srv/docs"]}, "start_urls.0", "file:/srv/docs"),
        ({"start_urls": f"{SEED}, {SEED}a"}, "start_urls", "list"),
        ({"handlers": {"ftp": "no_such_module.Ftp"}}, "handlers.ftp", "cannot import"),
        ({"handlers": {"ftp": "json.JSONDecoder"}}, "handlers.ftp", "download_request"),
        ({"writers": [{"path": "a"}]}, "writers.0.type", "missing"),
        ({"writers": [{"type": "jsonl", "pth": "a"}]}, "writers.0.pth", '"path"'),
        ({"extractors": ["csv"]}, "extractors.0.type", '"writers"'),
        ({"extractors": {"type": "fields", "fields": {"a": "p["}}}, "extractors.fields.a", "p["),
        ({"writers": ["jsonl", {"type": "urls", "path": "./records.jsonl"}]}, "writers.1.path", "writers.0"),
        ({"writers": [{"type": "jsonl", "path": "changes.jsonl"}]}, "writers.0.path", "changes.jsonl"),
        ({"writers": [{"type": "jsonl", "path": "crawl.log/a"}]}, "writers.0.path", "another name"),
        (
            {"writers": [{"type": "csv", "path": "latest/all.csv", "append": True}]},
            "writers.0.path",
            "the crawl itself",
        ),
        ({"writers": ["warc", "warc"]}, "writers.1", "one warc"),
        ({"enhancers": ["dedup"], "recrawl": {"emit": "changes"}}, "enhancers.0", "emit"),
    ],
)
def test_a_mistake_has_its_key_and_cure(keys, key, cure):
    found = mistakes(build, **keys)
    assert list(found) == [key]
    assert cure in found[key]


def test_a_flood_of_mistakes_is_cut_short():
    with pytest.raises(JobError, match="There are more") as caught:
        build(**{f"key{number}": 1 for number in range(5000)})
    assert len(caught.value.mistakes) == 100


def test_a_misspelt_source_is_one_mistake(tmp_path):
    raw = {"startUrls": [SEED], "max_pages": 5}
    found = mistakes(build_job, raw, source="job", folder=tmp_path, environment={})
    assert found == {"startUrls": 'is not a known key. Did you mean "start_urls"?'}


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ({"exclude": "a", "fail_on": "errors"}, {"exclude": ["a"], "fail_on": ["errors"]}),
        ({"scope": None, "http": {"timeout": None, "headers": {"A": None}}, "$schema": "x"}, {}),
        ({"writers": {"type": "urls", "path": None}}, {"writers": [{"type": "urls"}]}),
        ({"extractors": "links"}, {"extractors": [{"type": "links"}]}),
        ({"check_links": True}, {"check_links": {}}),
        ({"check_links": False, "traps": True}, {}),
        ({"traps": {"crowd": False}}, {"traps": {"crowd": 0}}),
        (
            {"http": {"render": "/app/", "headers": {"DNT": 1}}},
            {"http": {"render": ["/app/"], "headers": {"DNT": "1"}}},
        ),
        ({"allowed_domains": ["*.A.example", "https://b.example/"]}, {"allowed_domains": ["a.example", "b.example"]}),
        ({"politeness": {"max_wait": 300}, "interval": "3600"}, {}),
    ],
)
def test_short_forms_read_like_the_long(short, long):
    assert json.dumps(stored_form(build(**short))) == json.dumps(stored_form(build(**long)))


def test_traps_false_turns_every_rule_off():
    assert not any(build(traps=False).traps.model_dump().values())


def test_dedup_by_id_goes_with_changes():
    assert build(enhancers={"type": "dedup", "fields": "id"}, recrawl={"emit": "changes"}).enhancers


def test_a_host_overrides_only_what_it_gives():
    job = build(politeness={"delay": 3}, hosts={"Bücher.Example": {"politeness": {"per_host": 9, "delay": None}}})
    for each in (job, from_stored(stored_form(job))):
        own = each.politeness_for("xn--bcher-kva.example")
        assert (own.delay, own.per_host) == (3, 9)


@pytest.mark.parametrize("typed", ["localhost:81/x", "127.0.0.1:81", "example.org", "a:b@example.org/", "[::1]:81"])
def test_a_seed_with_no_scheme_gets_http(typed):
    assert build(start_urls=f" {typed} ").start_urls == load_job(typed).start_urls == [f"http://{typed}"]


def test_input_paths_start_at_the_job_file(tmp_path):
    (folder := tmp_path / "my jobs").mkdir()
    (folder / "seeds.txt").touch()
    (folder / "shop.json").write_text('{"seeds_file": "seeds.txt", "start_urls": "file:docs"}', encoding="utf-16")
    job = load_job("my jobs/shop.json")
    assert (job.name, job.folder, job.start_urls) == ("shop", folder, [(folder / "docs").as_uri()])


def test_variables():
    keys = {"max_pages": "${N}", "check_links": "${ON}", "name": "${UNSET:-a}-$${N}", "exclude": "a{2}$"}
    job = build(environment={"N": "7", "ON": "true"}, **keys)
    assert (job.max_pages, bool(job.check_links), job.name, job.exclude) == (7, True, "a-${N}", ["a{2}$"])
    assert mistakes(build, max_pages="${N}")["max_pages"].startswith("the environment variable N is not set")


def test_variables_can_be_refused(tmp_path):
    raw = {"start_urls": SEED, "name": "${HOME:-x}"}
    assert "refused" in mistakes(build_job, raw, source="job", folder=tmp_path, environment=None)["name"]


@pytest.mark.parametrize(
    ("setting", "read", "expected"),
    [
        ("politeness.delay=1.50", lambda job: job.politeness.delay, 1.5),
        ("max_seconds=1e3", lambda job: job.max_seconds, 1000),
        ("name=2024", lambda job: job.name, "2024"),
        ("name=1.50", lambda job: job.name, "1.50"),
        ("name=true", lambda job: job.name, "true"),
        ("max_depth=null", lambda job: job.max_depth, None),
        ("start_urls=b.example/?q=1", lambda job: job.start_urls, ["http://b.example/?q=1"]),
        ("start_urls.1=b.example", lambda job: job.start_urls, [SEED, "http://b.example"]),
        ('exclude=["a", "b"]', lambda job: job.exclude, ["a", "b"]),
        ("exclude=[0-9]", lambda job: job.exclude, ["[0-9]"]),
        ("exclude=true", lambda job: job.exclude, ["true"]),
        ("writers.0.path=a.jsonl", lambda job: job.writers[0].model_dump(), {"type": "jsonl", "path": "a.jsonl"}),
        ("writers.1=print", lambda job: [writer.type for writer in job.writers], ["jsonl", "print"]),
        ("extractors.0.name=x", lambda job: job.extractors[0].model_dump(), {"type": "links", "name": "x"}),
        ("hosts.a.http.example.http.timeout=4", lambda job: job.http_for("a.http.example").timeout, 4),
        ("hosts.127.0.0.1.max_pages=4", lambda job: job.hosts["127.0.0.1"].max_pages, 4),
        ('hosts.a.example={"max_pages": 4}', lambda job: job.hosts["a.example"].max_pages, 4),
        ("http.headers.X.Y=a=b", lambda job: job.http.headers, {"X.Y": "a=b"}),
        ("traps.crowd=5", lambda job: (job.traps.crowd, job.traps.max_repeats), (5, 0)),
    ],
)
def test_set(setting, read, expected):
    job = json.dumps({"start_urls": SEED, "max_depth": 2, "extractors": "links", "traps": False})
    assert read(load_job(job, [setting])) == expected


def test_wrong_settings_are_named():
    found = mistakes(load_job, SEED, ["nonsense", "writers.5.path=a", "max_page=1", 'exclude=["("]'])
    assert set(found) == {"--set", "--set writers.5.path", "max_page", "exclude.0"}


def test_a_bare_url_is_named_after_its_host():
    assert load_job("https://a:b@WWW.Example.org:8443/a.json").name == "www.example.org"


def test_a_local_job_hides_a_packaged_one(tmp_path):
    assert load_job("first-100").max_pages == 100
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/first-100.json").write_text(json.dumps({"start_urls": SEED}))
    assert load_job("first-100").max_pages is None


@pytest.mark.parametrize(
    "source", ["no-such-job", "missing.json", "jobs/missing.json", "./missing", "x" * 5000, ""], ids=len
)
def test_a_missing_job_lists_those_that_there_are(source):
    assert "first-100, folder-inventory" in mistakes(load_job, source)[""]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


def test_a_job_is_found_inside_an_egg(tmp_path):
    with zipfile.ZipFile(tmp_path / "project.egg", "w") as egg:
        egg.writestr("spongescrapy/jobs/__init__.py", "")
        egg.writestr("spongescrapy/jobs/zipped.json", json.dumps({"start_urls": SEED}))
    code = "import spongescrapy; spongescrapy.__path__.insert(0, 'project.egg/spongescrapy')\n"
    assert python(code + "from spongescrapy.job.loading import load_job; print(load_job('zipped').name)") == "zipped"


def test_the_default_job_imports_nothing_that_it_does_not_use():
    modules = python(f"import sys, spongescrapy.job.loading as jobs; jobs.load_job('{SEED}'); print(*sys.modules)")
    assert not {"scrapy", "difflib", "sqlalchemy", "redis", "spongescrapy.writers.csv"} & set(modules.split())


def test_any_shape_of_job_loads_or_is_a_job_error():
    rng = random.Random(2)
    words = [*Job.model_fields, *Http.model_fields, "type", "path", "className", "pluginProperties"]
    scalars = [None, True, 0, -1, 1e400, 10**30, "", "a", "csv", "dedup", "${X}", "\ud800", "\0", "a.py:B", "file:\0"]

    def value(depth):
        kind = rng.randrange(3) if depth else 0
        if kind == 0:
            return rng.choice(scalars)
        return [value(depth - 1)] if kind == 1 else {rng.choice(words): value(depth - 1), "type": rng.choice(scalars)}

    loaded = 0
    for _ in range(1500):
        base, keys = rng.choice([({"start_urls": SEED}, list(Job.model_fields)), ({"jobName": "a"}, list(KEYS))])
        settings = [f"{rng.choice(words)}.{rng.choice([*words, 0, 1])}={json.dumps(value(1))}"][: rng.randrange(2)]
        try:
            job = load_job(json.dumps(base | {rng.choice(keys): value(3)}), settings)
        except JobError as error:
            said = str(error)
            assert not any(jargon in said for jargon in ("Input should", "pydantic", "valid ")), said
        else:
            loaded += 1
            assert stored_form(from_stored(stored_form(job))) == stored_form(job)
    assert loaded > 20
