import sys
import textwrap
import threading

import pytest

from spongescrapy.errors import JobError, PageError
from spongescrapy.extractors.usercode import prints_diverted


@pytest.fixture
def script(reader, tmp_path):
    def make(body, **options):
        head = "import dataclasses, datetime, decimal, itertools, sys\ndef extract(response):\n"
        (tmp_path / "mine.py").write_text(head + textwrap.indent(body, "    "))
        return reader({"type": "script", "path": "mine.py", **options})

    return make


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ("datetime.date(2020, 1, 2)", "2020-01-02"),
        ("{10, 9, 'b', 'a'}", [9, 10, "a", "b"]),
        ("(float('nan'), float('inf'), 1.5)", [None, None, 1.5]),
        ("[2**64, -2**63]", [str(2**64), -(2**63)]),
        (r"'a\ud800 \ud83d\ude00'", "a\ufffd 😀"),
        ("{1: b'x', None: decimal.Decimal('1.10')}", {"1": "x", "None": "1.10"}),
        ("(n for n in range(2))", [0, 1]),
        ("dataclasses.make_dataclass('P', ['x'])(1)", {"x": 1}),
        ("response.css('p::text').get()", "é"),
        ("response.urljoin('x')", "http://port.example/docs/x"),
    ],
)
def test_values_become_json(script, value, plain):
    assert script(f"yield {{'v': {value}}}").fields(b"<meta charset=latin1><p>\xe9") == [{"v": plain}]


@pytest.mark.parametrize(
    ("body", "records"),
    [
        ("return {'a': 1}", [{"a": 1}]),
        ("return [{'a': 1}, None]", [{"a": 1}]),
        ("return None", []),
        ("one = {}\nfor one['a'] in (1, 2): yield one", [{"a": 1}, {"a": 2}]),
        ("yield {'url': response.url, 'id': 7, 'type': 'x'}", [{"item_id": 7, "item_type": "x"}]),
        ("yield response.json()", [{"n": 1}]),
    ],
)
def test_shapes_of_output(script, body, records):
    assert script(body).fields('{"n": 1}', "application/json") == records


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("yield 1 / 0", "ZeroDivisionError: division by zero"),
        ("yield response.xpath('[')", "ValueError"),
        ("yield sys.exit(3)", "sys.exit: 3"),
        ("raise GeneratorExit", "GeneratorExit"),
        ("yield 'text'", "a record must be a dict, not str"),
        ("yield {'a': [object()]}", "the field 'a' holds a"),
        ("yield {'a': response.css('p')}", "call .get()"),
        (r"yield {'a': b'\xff'}", "not UTF-8"),
        ("a = {}; a['a'] = a; yield a", "holds itself"),
        ("yield {'a': 10**5000}", "ValueError|digits"),
        ("yield {'id': 1, 'item_id': 2}", "another name"),
        ("yield from itertools.repeat({})", "more than 100,000 records"),
    ],
)
def test_faults_cost_the_page_and_name_the_line(script, body, said):
    with pytest.raises(PageError, match=said) as caught:
        script(body).read("<p>")
    assert caught.value.kind == "extractor script"
    assert caught.value.detail.endswith("(mine.py, line 3)")


def test_prints_go_to_standard_error(script, capsys):
    script("print('one'); sys.stdout.write('two'); yield {}").read("<p>")
    assert capsys.readouterr() == ("", "one\ntwo")


def test_other_threads_keep_standard_output(capsys):
    before = sys.stdout
    with prints_diverted():
        writer = threading.Thread(target=print, args=["record"])
        writer.start()
        writer.join()
    assert capsys.readouterr() == ("record\n", "")
    assert sys.stdout is before


def test_an_edit_changes_the_fingerprint(script):
    prints = [script(body).extraction.fingerprint for body in ("yield {}", "yield {}", "yield {'a': 1}")]
    assert prints[0] == prints[1] != prints[2]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (None, "cannot read"),
        ("def extract(:", "SyntaxError"),
        ("\nimport no_such_module", "line 2"),
        ("raise SystemExit", "SystemExit"),
        ("def extrakt(response): pass", "no function extract"),
        ("def extract(): pass", "one argument"),
        ("async def extract(response): yield {}", "async"),
    ],
)
def test_a_broken_script_is_a_mistake_in_the_job(reader, tmp_path, source, said):
    if source is not None:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(JobError, match=f"path: .*{said}"):
        reader({"type": "script", "path": "mine.py"})
