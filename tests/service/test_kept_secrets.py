"""Nothing here connects to an address: jobs are masked and unmasked as values."""

import copy
import json

import pytest

from spongescrapy.errors import JobError
from spongescrapy.job.loading import build_job
from spongescrapy.job.secrets import stored_form
from spongescrapy.service.kept_secrets import editable, with_secrets

JOB = {
    "start_urls": ["https://a.example/", {"url": "me:s3-seed@B.example/?token=s3-query", "max_depth": 1}],
    "exclude": [r"\*\*\*", "a[***]"],
    "http": {
        "headers": {"X-Key": "s3-header"},
        "auth": {"user": "s3-user", "password": "s3-password"},
        "login": {"url": "https://a.example/login", "fields": {"pin": "s3-pin"}},
        "proxy": "http://me:s3-proxy@proxy.example:3128",
    },
    "hosts": {"C.example": {"http": {"headers": {"X-Key": "s3-own"}}}},
    "writers": [
        {"type": "webhook", "url": "https://hook.example/s3-one", "headers": {"Authorization": "s3-bearer"}},
        {"type": "webhook", "url": "https://hook.example/s3-two", "types": ["gone"]},
        {"type": "meilisearch", "url": "https://search.example", "api_key": "s3-api"},
        {"type": "sql", "url": "postgresql://me:s3-sql@db.example/pages"},
    ],
}


def edited(changes, job=JOB):
    """The masked job, with new values under these dotted keys."""
    edit = copy.deepcopy(editable(job, {}))
    for key, value in changes.items():
        *steps, last = (int(step) if step.isdecimal() else step for step in key.split("."))
        holder = edit
        for step in steps:
            holder = holder[step]
        holder[last] = value
    return edit


def refused(edit, job=JOB, environment=None):
    with pytest.raises(JobError) as caught:
        with_secrets(edit, job, environment)
    assert "s3-" not in str(caught.value)
    return [key for key, _ in caught.value.mistakes]


def test_every_secret_is_masked_and_comes_back():
    assert "s3-" not in json.dumps(editable(JOB, {}))
    assert with_secrets(edited({"max_pages": 5}), JOB, None) == JOB | {"max_pages": 5}


def test_the_stored_form_is_an_edit_too(tmp_path):
    def build(raw):
        return build_job(raw, source="job", folder=tmp_path, environment=None)

    assert build(with_secrets(stored_form(build(JOB)), JOB, None)).model_dump() == build(JOB).model_dump()


def test_secrets_move_with_their_writers_and_seeds_may_be_added_on_the_same_site():
    edit = edited({"start_urls.0": "https://a.example/docs/", "writers.2.index": "other"})
    edit["writers"].reverse()
    restored = with_secrets(edit, JOB, None)
    assert [each["url"] for each in restored["writers"]] == [each["url"] for each in reversed(JOB["writers"])]
    assert (restored["http"], restored["writers"][1]["api_key"]) == (JOB["http"], "s3-api")


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"start_urls.0": "https://other.example/"}, "http.headers.X-Key"),
        ({"start_urls.0": "intranet/wiki"}, "http.headers.X-Key"),
        ({"start_urls.0": "me@other.example"}, "http.headers.X-Key"),
        ({"start_urls.0": "http://a.example/"}, "http.auth.password"),
        ({"start_urls.0": "https://a.example:8443/"}, "http.auth.password"),
        ({"start_urls.0": "http://c.example/"}, "hosts.C.example.http.headers.X-Key"),
        ({"start_urls.1.url": "me:***@other.example/?token=***"}, "start_urls.1.url"),
        ({"http.headers": {"Referer": "***"}}, "http.headers.Referer"),
        ({"http.headers.X-Key": "Bearer ***"}, "http.headers.X-Key"),
        ({"http.headers.host": "other.example"}, "http.headers.X-Key"),
        ({"http.login.url": "https://a.example/comments"}, "http.login.fields.pin"),
        ({"http.proxy": "http://me:***@other.example:3128"}, "http.proxy"),
        ({"http.proxy": "http://other.example:3128"}, "start_urls.1.url"),
        ({"http.verify_tls": False}, "http.headers.X-Key"),
        ({"hosts": {"a.example": {"http": {"proxy": "http://other.example"}}}}, "http.headers.X-Key"),
        ({"hosts": {"d.example": {"http": {"headers": {"X-Key": "***"}}}}}, "hosts.d.example.http.headers.X-Key"),
        ({"writers.0.url": "https://other.example/***"}, "writers.0.url"),
        ({"writers.0.url": "https://hook.example/mine"}, "writers.0.headers.Authorization"),
        ({"writers.1.types": ["page"]}, "writers.1.url"),
        ({"writers.2.url": "https://other.example"}, "writers.2.api_key"),
        ({"writers.2.type": "opensearch"}, "writers.2.api_key"),
        ({"writers.3.url": "postgresql://me:***@other.example/pages"}, "writers.3.url"),
    ],
)
def test_a_secret_follows_no_edit_to_another_place(changes, key):
    assert key in refused(edited(changes))


def test_a_new_job_may_have_stars_in_a_password_but_no_mask_for_it():
    job = {"start_urls": ["https://a.example/"], "http": {"auth": {"user": "me", "password": "4!***?"}}}
    assert with_secrets(job, {}, None) == with_secrets(edited({}, job), job, None) == job
    assert refused(edited({}, job), {}) == ["http.auth.user", "http.auth.password"]
    assert {"start_urls.1.url", "http.proxy", "writers.0.url", "writers.3.url"} < set(refused(edited({}), {}))


def test_a_host_that_had_its_own_secret_does_not_get_the_jobs():
    job = {key: JOB[key] for key in ("http", "hosts")} | {"start_urls": ["https://c.example/"]}
    assert refused(edited({"hosts": {}}, job), job) == ["http.headers.X-Key"]


def test_a_seed_s_password_does_not_follow_a_new_seed_to_plain_http():
    job = {"start_urls": ["https://me:s3-seed@a.example/"]}
    (masked,) = editable(job, {})["start_urls"]
    assert refused({"start_urls": [masked, "http://a.example/"]}, job) == ["start_urls.0"]
    assert with_secrets({"start_urls": [masked, "http://b.example/"]}, job, None)["start_urls"][0] in job["start_urls"]


def test_of_two_that_look_alike_none_is_guessed():
    job = {"start_urls": ["https://a.example/?key=s3-one", "https://a.example/?key=s3-two"]}
    assert with_secrets(edited({}, job), job, None) == job
    assert refused({"start_urls": ["https://a.example/?key=***"]}, job) == ["start_urls.0"]


def test_variables_hide_neither_a_place_nor_a_mask():
    job = {"start_urls": "https://a.example/", "http": {"headers": {"X-Key": "s3-header"}}}
    assert refused(edited({"http.${A:-proxy}": "http://other.example"}, job), job, {}) == ["http.headers.X-Key"]
    assert refused({"http": {"${A:-headers}": {"X-Key": "***"}}}, job, {}) == ["http.headers.X-Key"]
    assert editable({"http": {"${A:-headers}": {"X-Key": "s3-header"}}}, {"is": "stored"}) == {"is": "stored"}


@pytest.mark.parametrize("junk", [None, 1, True, "***", ["***"], [["***"]], {"a": "***"}, {"type": ["***"]}])
def test_a_job_of_the_wrong_shape_gets_no_secret(junk):
    for key in ("start_urls", "http", "http.login", "http.headers", "hosts", "writers", "writers.0", "frontier"):
        try:
            restored = with_secrets(edited({key: junk}), JOB, None)
        except JobError:
            continue
        assert _under(restored, key) == junk or _under(restored, key) == [junk]


def _under(value, key):
    for step in key.split("."):
        value = value[int(step) if step.isdecimal() else step]
    return value
