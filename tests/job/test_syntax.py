import codecs
import json
import random

import pytest

from spongescrapy.errors import JobError
from spongescrapy.job.loading import load_job, parse_job_text
from spongescrapy.job.syntax import MAX_BYTES
from spongescrapy.job.text import decode_text
from tests.job.support import mistakes

TEXT = '{"name": "café – 1"}\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_each_encoding_is_read(encoding, mark):
    assert decode_text((mark + TEXT).encode(encoding)) == TEXT


def test_odd_bytes_are_read():
    assert decode_text(TEXT.encode("cp1252")) == TEXT
    assert decode_text(b"") == decode_text(codecs.BOM_UTF8) == ""
    assert decode_text(b"one stray\0 zero byte") == "one stray\0 zero byte"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_comments_and_last_commas_go_and_strings_stay(newline):
    text = '// "top\n{"a": "http://x/*y*/#z,]", /* b: 1,\n */ "c":\u00a0["\\"//", 2, // two\n], # end\n}'
    assert parse_job_text(text.replace("\n", newline), "job") == {"a": "http://x/*y*/#z,]", "c": ['"//', 2]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("“name”: “a”", "curly quote"),
        ('"name": "a”', "curly quote"),
        ("'name': 'a'", "double quotes"),
        ('name: "a"', "key needs double quotes"),
        ('"name": a', "Text needs double quotes"),
        ('"exclude": ["\\.zip"]', "backslash twice"),
        ('"seeds_file": "C:\\users\\seeds.txt"', "backslash twice"),
        ('"assets": True', "true, false and null"),
        ('"max_pages": 5 "name": "a"', "comma is missing"),
        ('"max_seconds": 5s', "no unit"),
        ('"interval": .5', "0.5"),
        ('"name" = "a"', "colon"),
        ('"name": "a "b" c"', "needs a backslash"),
        ('"exclude": ["a"}', "does not match"),
        ("/* never closed", "no */"),
        ('"name": "a"} x', "more follows"),
    ],
)
def test_a_syntax_error_has_its_line_and_cause(line, cause):
    said = mistakes(parse_job_text, f'{{ // one\n"a": "hunter2",\n{line}\n}}', "job")[""]
    assert said.startswith("line 3,")
    assert cause in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" // nothing\n", "empty"),
        ('{"a": [1', "ends too early"),
        ("[{}]", "one object"),
        ("```json\n{}\n```", "fence"),
        ("https://example.org/\n", "seeds_file"),
        ("{\\rtf1\\ansi", "plain text"),
        ("[" * 100_000, "nests"),
        ('{"a":' * 40 + "1" + "}" * 40, "nests"),
        ('{"a": ' + "9" * 5000 + "}", "digits"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_no_job_is_named(text, cause):
    assert cause in mistakes(parse_job_text, text, "job")[""]


def test_a_repeated_key_is_one_mistake_among_the_others():
    found = mistakes(load_job, '{"start_urls": "a.example", "http": {"retries": 1, "retries": 2}, "scope": 3}')
    assert set(found) == {"http.retries", "scope"}


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "big.json").write_bytes(b" " * (MAX_BYTES + 1))
    assert "16 MiB" in mistakes(load_job, str(tmp_path / "big.json"))[""]


def test_any_json_reads_as_json_does_and_any_damage_is_a_job_error():
    rng = random.Random(1)

    def value(depth):
        text = "".join(rng.choices('/*#,]}"\\\n\u00a0a ', k=rng.randrange(6)))
        if not depth:
            return text
        return rng.choice([text, 1.5, None, [value(depth - 1), value(depth - 1)], {text: value(depth - 1)}])

    for _ in range(1000):
        job = {"a": value(3)}
        text = json.dumps(job, indent=rng.choice([None, 1]), ensure_ascii=False)
        assert parse_job_text(text, "job") == job
        at = rng.randrange(len(text))
        try:
            assert isinstance(parse_job_text(text[:at] + rng.choice("\"\\/,{'") + text[at + 1 :], "job"), dict)
        except JobError as error:
            assert error.mistakes  # noqa: PT017


@pytest.mark.parametrize(
    ("text", "is_joined"),
    [
        ('{"name": "a", // why  "max_pages": 1}', True),
        ('// A job{"name": "a"}', True),
        ('{"start_urls": ["http://a.test/"]', False),
        ('{"start_urls": [http://a.test/]}', False),
        ('{"name": "a", // why\n"max_pages": 1', False),
    ],
)
def test_a_commented_job_whose_lines_were_joined_is_told_so(text, is_joined):
    with pytest.raises(JobError) as raised:
        parse_job_text(text, "The job")
    assert ("--data-binary" in str(raised.value)) == is_joined
