import json

import pytest

from spongescrapy.errors import JobError
from spongescrapy.job.secrets import from_stored, redact_url, stored_form
from tests.job.support import build, mistakes


def job_with(secret, folder):
    (folder / "own.py").write_text(
        "from spongescrapy.job.schema import Options\n"
        "class Own:\n"
        "    def write(self, records): ...\n"
        "    class Options(Options):\n"
        "        api_key: str\n        account: str\n        deep: dict\n"
    )
    http = {
        "auth": {"user": secret, "password": secret},
        "login": {"url": f"https://example.org/in?token={secret}", "fields": {"pin": secret}},
        "headers": {"X-Anything": secret},
        "proxy": f"me:{secret}@proxy.example:3128",
    }
    return build(
        folder,
        {"ACCOUNT": secret},
        start_urls=[f"https://me:{secret}@example.org/"],
        http=http,
        hosts={"a.example": {"http": http}},
        frontier={"type": "redis", "url": f"redis://:{secret}@localhost/0", "params": {"password": secret}},
        writers=[
            {"type": "webhook", "url": f"https://hooks.example/{secret}", "headers": {"X-Key": secret}},
            {"type": "sql", "url": f"postgresql://me:a/{secret}@localhost/db?sslpassword={secret}"},
            {"type": "own.py:Own", "api_key": secret, "account": "id-${ACCOUNT}", "deep": {"a": [{"pwd": secret}]}},
        ],
    )


def test_the_stored_job_holds_no_secret(tmp_path):
    job = job_with("hunter2", tmp_path)
    stored = stored_form(job)
    assert "hunter2" not in json.dumps(stored)
    assert stored == stored_form(job_with("swordfish", tmp_path)) == stored_form(from_stored(stored))
    assert (job.http.auth.password, job.writers[2].options["account"]) == ("hunter2", "id-hunter2")


def test_what_is_no_secret_tells_jobs_apart():
    def stored(selector="a", path="a"):
        extractor = {"type": "fields", "fields": {"token": selector}}
        return stored_form(
            build(environment={"P": path}, extractors=extractor, writers={"type": "jsonl", "path": "${P}"})
        )

    assert stored() != stored(selector="b")
    assert stored() != stored(path="b")


def test_a_stored_job_needs_no_files(tmp_path):
    (tmp_path / "seeds.txt").touch()
    stored = stored_form(build(tmp_path, seeds_file="seeds.txt"))
    (tmp_path / "seeds.txt").unlink()
    assert from_stored(stored).seeds_file == "seeds.txt"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://example.org:81/@me?a=b@c", "https://example.org:81/@me?a=b@c"),
        ("file:///a:b@c", "file:///a:b@c"),
        ("https://me:p@ss@example.org/", "https://me:***@example.org/"),
        ("https://me:p/s#s@example.org/", "https://me:***@example.org/"),
        ("postgresql://me:12/3@host/db", "postgresql://me:***@host/db"),
        ("https://token@example.org/", "https://***@example.org/"),
        ("me:pass@example.org", "me:***@example.org"),
        ("unix:///run/redis.sock?db=1&password=x", "unix:///run/redis.sock?db=1&password=***"),
    ],
)
def test_redact_url(url, shown):
    assert redact_url(url) == shown


@pytest.mark.parametrize(
    "keys",
    [
        {"start_urls": "https://me:hunter2@exa mple.org/"},
        {"start_urls": "https://me:hunter2/x@example.org/"},
        {"http": {"proxy": "socks5://me:hunter2@host", "auth": "me:hunter2", "headers": {"A": "hunter2\n"}}},
        {"http": {"auth": {"user": "a", "password": ["hunter2"], "pasword": "hunter2"}}},
        {"http": {"headers": {"Authorization: Bearer hunter2": ""}}},
        {"max_pages": "${SECRET}", "exclude": "${SECRET}(", "seeds_file": "${SECRET}", "writers": "${SECRET}"},
        {"name": "${SECRET}/"},
        {"writers": [{"type": name, "url": "nope://me:hunter2@host:x/"} for name in ("sql", "redis", "stomp")]},
        {"writers": {"type": "webhook", "url": "htps://hooks.example/hunter2"}},
    ],
)
def test_no_message_repeats_a_secret(keys):
    with pytest.raises(JobError) as caught:
        build(environment={"SECRET": "hunter2"}, **keys)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("url", ["/login", "login.php", "example.org/login", "http:///login"])
def test_no_host_or_scheme_is_guessed_for_a_login(url):
    assert "whole URL" in mistakes(build, http={"login": {"url": url, "fields": {}}})["http.login.url"]
