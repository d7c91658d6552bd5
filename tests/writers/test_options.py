import pytest

from spongescrapy.errors import JobError
from spongescrapy.job.plugins import load_plugin
from spongescrapy.job.schema import PluginSpec
from spongescrapy.writers.errors import describe
from spongescrapy.writers.servers import check_installed


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"type": "jsonl", "path": "./summary.json"}, "another name"),
        ({"type": "urls", "path": "out/"}, "must name a file"),
        ({"type": "csv", "delimiter": "||"}, "one character"),
        ({"type": "csv", "append": True, "header": False}, "needs `fields`"),
        ({"type": "sql", "url": "pages.db"}, "SQLAlchemy URL"),
        ({"type": "sql", "url": "sqlite://pages.db"}, "three slashes"),
        ({"type": "sql", "url": "postgresql://me:hunter2@x@db.test/a"}, "%40"),
        ({"type": "sql", "url": "nodb://me:hunter2@db.test/a"}, "SQLAlchemy URL"),
        ({"type": "sql", "url": "sqlite:///a", "columns": ["Data"]}, "already"),
        ({"type": "sql", "url": "sqlite:///a", "columns": ["a;b"]}, "no name for a column"),
        ({"type": "redis", "url": "redis://:hunter2/x@db.test"}, "percent-encoded"),
        ({"type": "stomp", "url": "tcp://db.test", "destination": "q"}, "stomp://"),
        ({"type": "webhook", "url": "http://db.test", "headers": {"A": "hunter2\nB: c"}}, "one line"),
    ],
)
def test_mistakes_are_named_without_secrets(spec, words, tmp_path):
    with pytest.raises(JobError) as raised:
        load_plugin("writer", PluginSpec(**spec), tmp_path)
    assert words in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_fault_is_told_without_secrets():
    options = {"url": "x://me:p%40ss@host/db?token=t0k", "headers": {"X": "Bearer abcdefg"}, "password": "e"}
    error = ValueError("host refused p@ss, p%40ss, t0k, abcdefg and e\x1b")
    assert describe(error, options) == "ValueError: host refused ***, ***, ***, *** and ***\\x1b"


def test_the_hint_for_a_missing_extra_names_its_packages():
    with pytest.raises(ValueError, match=r"-m pip install 'sqlalchemy>=[\d.]+' 'psycopg\[binary\]>=[\d.]+'`$"):
        check_installed("no_such_module", "postgres")
