import pytest

from tests.job.support import build


def only(*types):
    return {"type": "jsonl", "types": list(types)}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"fail_on": "broken_links"}, '"check_links": true'),
        ({"writers": only("broken_link")}, '"check_links": true'),
        ({"writers": only("pages")}, 'Did you mean "page"?'),
        ({"writers": only("search"), "extractors": {"type": "search", "text": "a"}}, "Its types are match, gone"),
        ({"writers": {"type": "jsonl", "path": "pages.jsonl.gz"}}, "not compressed"),
        ({"interval": 3600}, '"mode": "continuous"'),
        ({"interval": 60, "mode": "once"}, '"mode": "continuous"'),
        ({"interval": 60, "schedule": "@daily"}, "has a schedule"),
        ({"schedule": "@daily", "mode": "once"}, 'Remove "mode"'),
    ],
)
def test_what_is_asked_in_vain_gets_a_warning(caplog, keys, words):
    build(**keys)
    assert [words in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    "keys",
    [
        {"fail_on": "broken_links", "check_links": True, "writers": only("page", "gone", "broken_link")},
        {"extractors": {"type": "fields", "fields": {"a": "a"}, "record_type": "offer"}, "writers": only("offer")},
        {"enhancers": {"type": "script", "path": "own.py"}, "writers": only("renamed")},
        {"interval": 60, "mode": "continuous"},
    ],
)
def test_a_sound_job_gets_none(caplog, tmp_path, keys):
    (tmp_path / "own.py").write_text("def enhance(record): return record")
    build(tmp_path, **keys)
    assert caplog.messages == []
