import sys

import pytest

from spongescrapy.job.plugins import LoadError, import_object, load_plugin, load_script
from spongescrapy.job.schema import PluginSpec
from tests.job.support import build, mistakes

PLUGIN = """
from spongescrapy.job.schema import Options

class Shout:
    class Options(Options):
        words: list[str]
        times: int = 1

    def enhance(self, record): ...

class Plain:
    pass
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_plugins.py").write_text(PLUGIN)
    yield
    sys.modules.pop("own_plugins", None)


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize("reference", ["own_plugins.py:Shout", "own_plugins.Shout", "own_plugins:Shout"])
def test_a_plugin_beside_the_job(tmp_path, reference):
    plugin, options = load_plugin("enhancer", PluginSpec(type=reference, words="hey", times="2"), tmp_path)
    assert (plugin.__name__, options.words, options.times) == ("Shout", ["hey"], 2)


@pytest.mark.usefixtures("module")
def test_a_plugin_from_an_entry_point(tmp_path):
    (info := tmp_path / "own-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: own\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[spongescrapy.enhancers]\nshout = own_plugins:Shout\n")
    sys.path.append(str(tmp_path))
    assert build(enhancers={"type": "shout", "words": []}).enhancers[0].type == "shout"
    assert '"shout"' in mistakes(build, enhancers=["shoot"])["enhancers.0.type"]


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize("reference", ["own_plugins.py:Plain", "own_plugins.Plain"])
def test_prints_at_import_stay_off_standard_output(tmp_path, capsys, reference):
    (tmp_path / "own_plugins.py").write_text(f"{PLUGIN}print('loaded')")
    import_object(reference, tmp_path)
    assert capsys.readouterr() == ("", "loaded\n")


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize(("key", "method"), [("writers", "write()"), ("extractors", "extract()")])
def test_a_class_in_the_wrong_list(tmp_path, key, method):
    found = mistakes(build, tmp_path, **{key: {"type": "own_plugins.py:Shout", "words": []}})
    assert method in found[f"{key}.type"]


@pytest.mark.usefixtures("module")
def test_own_options_are_checked(tmp_path):
    enhancers = [{"type": "own_plugins.py:Shout", "time": 2}, {"type": "own_plugins.py:Plain", "a": 1}]
    found = mistakes(build, tmp_path, enhancers=enhancers)
    assert set(found) == {"enhancers.0.words", "enhancers.0.time", "enhancers.1.a"}


@pytest.mark.parametrize(
    ("source", "reference", "cause"),
    [
        ("", "other.py:A", "cannot read"),
        ("class Shout: pass", "own.py:Shot", '"Shout"'),
        ("class Shout: pass", "own.py", "file.py:Class"),
        ("\ndef f(:", "own.py:A", "line 2"),
        ("\n\n1 / 0", "own.py:A", "line 3: ZeroDivisionError"),
        ("raise SystemExit(0)", "own.py:A", "SystemExit"),
    ],
)
def test_code_that_does_not_load_says_why(tmp_path, source, reference, cause):
    (tmp_path / "own.py").write_text(source)
    with pytest.raises(LoadError, match=cause):
        import_object(reference, tmp_path)


def test_a_script_runs_once_for_each_version(tmp_path):
    (script := tmp_path / "script.py").write_text("a = 1")
    assert load_script(script) is load_script(script)
    script.write_text("a = 2")
    assert load_script(script).a == 2


def test_a_handler_admits_its_scheme(tmp_path):
    (tmp_path / "own.py").write_text("class Gopher:\n    async def download_request(self, request): ...")
    job = build(tmp_path, start_urls="gopher://example.org/", handlers={"Gopher": "own.py:Gopher"})
    assert job.handlers == {"gopher": "own.py:Gopher"}
