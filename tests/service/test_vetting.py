"""Nothing here connects to an address: the rules are asked as functions."""

import pytest

from spongescrapy.errors import JobError
from spongescrapy.job import schema
from spongescrapy.job.plugins import built_in_plugins
from spongescrapy.service import vetting
from spongescrapy.service.error_responses import line_of
from spongescrapy.service.inspector import build_vetted
from spongescrapy.service.trust import TrustPolicy

SEED = {"start_urls": ["https://site.example/"]}


def mistakes(job, folder, environment=None, **trust):
    with pytest.raises(JobError) as caught:
        build_vetted(job, TrustPolicy(**trust), folder, environment or {})
    return dict(caught.value.mistakes)


def writer(kind, **options):
    return {"writers": [{"type": kind, **options}]}


@pytest.mark.parametrize(
    ("part", "key", "right"),
    [
        ({"extractors": [{"type": "script", "path": "x.py"}]}, "extractors.0", "code"),
        ({"enhancers": {"type": "script", "path": "x.py"}}, "enhancers", "code"),
        ({"extractors": "some.module.Class"}, "extractors.type", "code"),
        ({"writers": ["jsonl", "x.py:Writer"]}, "writers.1.type", "code"),
        ({"handlers": {"ftp": "some.Handler"}}, "handlers", "code"),
        ({"frontier": "redis"}, "frontier", "code"),
        ({"http": {"browser": "program"}}, "http.browser", "code"),
        ({"hosts": {"a.example": {"http": {"browser": "program"}}}}, "hosts.a.example.http.browser", "code"),
        (writer("sql", url="postgresql://db.example/x?passfile=secret"), "writers.0.url", "code"),
        (writer("sql", url="postgresql:///x"), "writers.0.url", "code"),
        (writer("sql", url="sqlite:///x.db?uri=true"), "writers.0.url", "code"),
        (writer("redis", url="unix:///some.sock"), "writers.0.url", "code"),
        (writer("redis", url="rediss://db.example?ssl_keyfile=key"), "writers.0.url", "code"),
        ({"seeds_file": "urls.txt"}, "seeds_file", "files"),
        ({"recovery_log": "log.gz"}, "recovery_log", "files"),
        ({"http": {"ca_file": "ca.pem"}}, "http.ca_file", "files"),
        ({"hosts": {"a.example": {"http": {"cookies_file": "c"}}}}, "hosts.a.example.http.cookies_file", "files"),
        *(({"start_urls": url}, "start_urls", "files") for url in ("file:///a", " FILE:a", "file:a@b", "file:80")),
        *((writer("jsonl", path=path), "writers.0.path", "files") for path in ("/a", "~/a", "a/../../b")),
        *((writer(kind, path="../a"), "writers.0.path", "files") for kind in ("csv", "urls", "print", "files")),
        (writer("csv", path="./Action/a.seeds", append=True), "writers.0.path", "files"),
        (writer("csv", path="state/directory.json", append="true"), "writers.0.path", "files"),
        (writer("sql", url="sqlite:///../a.db"), "writers.0.url", "files"),
        (writer("sql", url="sqlite:////a.db"), "writers.0.url", "files"),
        (writer("sql", url="postgresql://user:pw@db.example:5432/x"), "writers.0.url", "private"),
        (writer("redis", url="redis://db.example/0"), "writers.0.url", "private"),
        (writer("stomp", url="stomp://db.example", destination="/q"), "writers.0.url", "private"),
        *(
            (writer(kind, url="https://a.example"), "writers.0.url", "private")
            for kind in ("opensearch", "meilisearch")
        ),
        *((writer("markdown", path=path), "writers.0.path", "files") for path in ("/a", "../a", ".hidden")),
        (writer("webhook", url="https://hook.example/?a=b"), "writers.0.url", "private"),
        ({"http": {"proxy": "socks5h://user:pw@127.0.0.1"}}, "http.proxy", "private"),
        ({"http": {"proxy": "user:pw@10.0.0.1:3128"}}, "http.proxy", "private"),
        ({"http": {"login": {"url": "http://localhost/", "fields": {}}}}, "http.login.url", "private"),
        *(
            ({"start_urls": [url]}, "start_urls.0", "private")
            for url in ("127.1", 2130706433, "http://[::ffff:10.0.0.1]/", "http://0x7f.1/", "a.localhost.:81")
        ),
    ],
)
def test_each_guard_refuses_until_its_flag_lifts_it(part, key, right, tmp_path):
    assert f"--allow-{right}." in mistakes(SEED | part, tmp_path)[key]
    others = {name: name != right for name in ("code", "files", "private")}
    assert [key for key, _ in vetting.vet(SEED | part, TrustPolicy(**others)).refusals] == [key]
    assert vetting.vet(SEED | part, TrustPolicy(**{right: True})).refusals == []


def test_an_installed_plugin_needs_the_flag_and_is_not_imported(tmp_path, monkeypatch):
    (info := tmp_path / "extra-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[spongescrapy.writers]\nparquet = extra:Writer\n")
    (tmp_path / "extra.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    assert "--allow-code." in mistakes(SEED | writer("parquet"), tmp_path)["writers.0.type"]
    assert 'Did you mean "parquet"?' in mistakes(SEED | writer("parqet"), tmp_path)["writers.0.type"]
    assert not (tmp_path / "extra.py.ran").exists()


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("writers", "cvs", "csv"),
        ("writers", "sgl", "sql"),
        ("extractors", "pfd", "pdf"),
        ("enhancers", "dedupe", "dedup"),
        ("frontier", "redsi", "redis"),
    ],
)
def test_a_mistyped_plugin_gets_the_nearest_name(key, typed, meant, tmp_path):
    [message] = mistakes(SEED | {key: {"type": typed}}, tmp_path).values()
    assert message.endswith(f'Did you mean "{meant}"?')
    assert "--allow" not in message


def test_a_job_that_stays_inside_passes(tmp_path):
    writers = [
        {"type": "csv", "path": "all.csv", "append": True},
        {"type": "sql", "url": "sqlite:///pages.db"},
        {"type": "files", "path": "a/b"},
        "warc",
    ]
    job = build_vetted(SEED | {"writers": writers, "handlers": {}, "seeds_file": None}, TrustPolicy(), tmp_path, {})
    assert (job.name, len(job.writers)) == ("site.example", 4)


def test_a_refused_script_is_never_loaded_and_no_file_is_looked_at(tmp_path):
    (tmp_path / "plugin.py").write_text("open(__file__ + '.ran', 'w').close()")
    (tmp_path / "neighbour.txt").touch()
    job = {
        "seeds_file": "neighbor.txt",
        "extractors": [{"type": "script", "path": "plugin.py"}, "plugin.py:A", "plugin.A"],
        "handlers": {"ftp": "plugin.py:A"},
        "max_pages": -1,
    }
    found = mistakes(job, tmp_path)
    assert set(found) == {
        "seeds_file",
        "extractors.0",
        "extractors.1.type",
        "extractors.2.type",
        "handlers",
        "max_pages",
    }
    assert "neighbour" not in str(found)
    assert not (tmp_path / "plugin.py.ran").exists()


def test_a_data_sponge_job_is_vetted_as_it_is_translated(tmp_path):
    properties = {"csvwriter.filename": "/elsewhere/a.csv", "csvwriter.fieldorder": "a"}
    csv = {"className": "org.cataractsoftware.datasponge.writer.CsvFileWriter", "pluginProperties": properties}
    found = mistakes({"jobName": "old", "startUrls": ["file:///a/"], "dataWriter": csv}, tmp_path)
    assert [key.partition(".")[0] for key in found] == ["startUrls", "dataWriter"]
    assert all("--allow-files" in message for message in found.values())


@pytest.mark.parametrize("text", ["${OTHER}", "${OTHER:-default}", "${KEY}${KEYS:-}"])
@pytest.mark.parametrize("variables", [[], ["KEY"]])
def test_only_the_named_variables_can_be_read(text, variables, tmp_path):
    job = SEED | {"http": {"user_agent": text}}
    found = mistakes(job, tmp_path, {"KEY": "a", "OTHER": "b"}, variables=variables)
    assert "--allow-env" in found["http.user_agent"]


def test_what_a_variable_gives_is_vetted(tmp_path):
    trust, environment = TrustPolicy(variables=["KEY", "UNSET"]), {"KEY": "agent"}
    assert (
        build_vetted(SEED | {"http": {"user_agent": "${KEY}"}}, trust, tmp_path, environment).http.user_agent == "agent"
    )
    found = mistakes({"start_urls": "${UNSET:-file:///a}"}, tmp_path, environment, variables=trust.variables)
    assert "--allow-files" in found["start_urls"]


def test_an_untrusted_process_gets_none_of_the_operator_s_variables():
    own = {"PATH": "/bin", "SPONGE_TOKEN": "a", "AWS_SECRET_ACCESS_KEY": "b", "PGPASSWORD": "c", "KEY": "d"}
    environment = TrustPolicy(variables=["KEY"]).environment(own)
    assert environment.keys() & own.keys() == {"PATH", "KEY"}
    assert environment["SPONGE_PUBLIC_ONLY"] == "1"
    assert "SPONGE_PUBLIC_ONLY" not in TrustPolicy(private=True).environment(own)
    assert TrustPolicy(private=True).environment(own)["SPONGE_NO_FILES"] == "1"
    assert "SPONGE_NO_FILES" not in TrustPolicy(files=True).environment(own)


def every_key(model):
    nested = {"auth": schema.Auth, "login": schema.Login, "check_links": schema.CheckLinks}
    keys = {}
    for name, field in model.model_fields.items():
        inner = nested.get(name) or (type(field.default) if isinstance(field.default, schema.Options) else None)
        keys[name] = every_key(inner) if inner else 1
    return keys


def test_every_key_and_option_has_a_rule():
    job = every_key(schema.Job) | {"hosts": {"a.example": every_key(schema.HostOverrides)}}
    assert [key for key, message in vetting.vet(job, TrustPolicy()).refusals if "not known to be safe" in message] == []
    options = {
        (kind, name): set(cls.Options.model_fields) for kind, name, cls in built_in_plugins() if kind != "frontier"
    }
    assert {plugin: set(rules) for plugin, rules in vetting.PLUGIN_RULES.items()} == options


def test_a_key_with_no_rule_is_refused(monkeypatch, tmp_path):
    monkeypatch.delitem(vetting.JOB_RULES, "max_depth")
    monkeypatch.delitem(vetting.PLUGIN_RULES["writer", "warc"], "prefix")
    found = mistakes(SEED | {"max_depth": 1} | writer("warc", prefix="a"), tmp_path)
    assert set(found) == {"max_depth", "writers.0.prefix"}


@pytest.mark.parametrize(
    ("key", "line"),
    [("writers.1.path", 6), ("writers.1.types", 5), ("hosts.a.example.max_pages", 8), ("name", 9), ("scope", None)],
)
def test_a_mistake_is_given_its_line(key, line):
    text = """{ // "name": [
      "writers": [
        {"type": "jsonl", "path": "a,]"},
        /* {} , */
        {"type": "csv",
         "path": 1}],
      "hosts": {"a.example": {
        "max_pages": -1}},
      "name": ""}"""
    assert line_of(text, key, "") == line
