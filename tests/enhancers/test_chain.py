import pytest

from spongescrapy.enhancers.chain import EnhancerChain
from spongescrapy.errors import JobError, PageError, StoreUnavailableError
from spongescrapy.frontier.backends import open_backend
from spongescrapy.job.loading import build_job

DEDUP, SCRIPT = {"type": "dedup"}, {"type": "script", "path": "mine.py"}


@pytest.fixture
def chain(tmp_path):
    """Each chain is another worker, or a resume, on one store."""
    (tmp_path / "state").mkdir()
    store = open_backend(None, tmp_path / "state")

    def make(*enhancers, body="return record", claim=store.claim):
        (tmp_path / "mine.py").write_text(f"import sys\ndef enhance(record):\n    {body}")
        raw = {"start_urls": ["http://a.example/"], "enhancers": list(enhancers)}
        return EnhancerChain(build_job(raw, source="job", folder=tmp_path, environment={}), claim)

    yield make
    store.close()


def record(id, at="1", **fields):
    return {"id": id, "type": "item", "url": f"http://a/{id[0]}", "change": "new", "run": 1, "fetched_at": at} | fields


def kept(chain, *records):
    return [each["id"] for each in records if chain.enhance(each)]


def test_dedup_compares_own_fields_within_a_type_across_workers(chain):
    first = [record("a", x=1, y=[2], depth=0), record("b", y=[2], x=1, depth=1), record("c", x=2, y=[2])]
    assert kept(chain(DEDUP), *first) == ["a", "c"]
    assert kept(chain(DEDUP), record("d", x=1, y=[2]), record("e", x=1, y=[2], type="other")) == ["e"]


def test_dedup_passes_records_that_lack_its_fields(chain):
    records = [record("a"), record("b"), record("c", sku=None), record("d", sku=0, n=1), record("e", sku=0, n=2)]
    assert kept(chain(DEDUP | {"fields": "sku"}), *records) == ["a", "b", "c", "d"]


def test_a_page_fetched_again_keeps_its_records_even_if_they_moved(chain):
    assert kept(chain(DEDUP), record("a0", x=1), record("a1", x=1), record("a2", x=2)) == ["a0", "a2"]
    again = [record("a0", "2", x=2), record("a1", "2", x=1), record("a2", "2", x=2), record("b0", "2", x=1)]
    assert kept(chain(DEDUP), *again) == ["a0", "a1"]


def test_dedup_by_id_loses_nothing(chain):
    assert kept(chain(DEDUP | {"fields": ["id"]}), record("a0"), record("a1"), record("a0", "2")) == ["a0", "a1", "a0"]


def test_two_dedups_keep_their_claims_apart(chain):
    twice = chain(DEDUP, SCRIPT, DEDUP, body="return record | {'x': record['x'] + 1}")
    assert kept(twice, record("a", x=1), record("b", x=2)) == ["a", "b"]


def test_a_store_s_fault_is_not_the_page_s(chain):
    def claim(space, values):
        raise StoreUnavailableError(space)

    with pytest.raises(StoreUnavailableError, match=r"^run:"):
        chain(DEDUP, claim=claim).enhance(record("a"))


def test_a_script_works_on_a_copy(chain, capsys):
    original = record("a", tags=["x"])
    enhanced = chain(SCRIPT, body="print('seen'); record['tags'].append({1}); return record").enhance(original)
    assert (original["tags"], enhanced["tags"]) == (["x"], ["x", [1]])
    assert capsys.readouterr() == ("", "seen\n")


def test_a_script_drops_or_replaces(chain):
    assert chain(SCRIPT, body="return None").enhance(record("a")) is None
    assert chain(SCRIPT, body="return {'only': 1}").enhance(record("a", x=1)) == record("a", only=1)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("record['missing']", r"KeyError: 'missing' \(mine.py, line 3\)"),
        ("sys.exit()", r"sys.exit \(mine.py, line 3\)"),
        ("return True", "must be a dict, not bool"),
        ("yield record", "must be a dict, not generator"),
        ("return record | {'id': 'mine'}", "'id' may not be changed"),
        ("return record | {'url': None}", "must stay strings"),
        ("return record | {'type': 'gone'}", "crawler's own"),
    ],
)
def test_a_script_s_fault_costs_the_page(chain, body, said):
    with pytest.raises(PageError, match=f"enhancer script: .*{said}"):
        chain(SCRIPT, body=body).enhance(record("a"))


def test_a_missing_script_is_a_mistake_in_the_job(chain):
    with pytest.raises(JobError, match="cannot read"):
        chain(SCRIPT | {"path": "other.py"})
