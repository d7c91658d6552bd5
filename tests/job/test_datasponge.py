import json
import re

import pytest

from spongescrapy.job.java_regex import whole_url_pattern
from spongescrapy.job.loading import convert_job, load_job
from spongescrapy.job.secrets import stored_form
from tests.job.support import SEED, mistakes


def plugin(name, **properties):
    prefix = {"TextSearchExtractor": "textsearchextractor.", "CsvFileWriter": "csvwriter."}.get(name.split(".")[1], "")
    given = {prefix + key: value for key, value in properties.items()}
    return {"className": f"org.cataractsoftware.datasponge.{name}", "pluginProperties": given or None}


def old(**keys):
    return json.dumps({"jobName": "Ferry times: 1/2", "startUrls": [SEED], "includePatterns": [".*"], **keys})


def test_the_keys_keep_their_meanings():
    job = load_job(old(mode="CONTINUOUS", continuousCrawlInterval=2500, maxThreads=0, ignorePatterns=[r".*\.js"]))
    assert (job.name, job.scope, job.sitemaps) == ("Ferry-times-1-2", "any", False)
    assert (job.mode, job.interval, job.concurrency) == ("continuous", 2.5, 5)
    assert [bool(re.search(job.exclude[0], SEED + path)) for path in ("a.js", "a.js?v=1")] == [True, False]


def test_what_has_no_effect_gets_a_warning(caplog):
    writer = plugin("writer.PrintWriter", colour="red")
    keys = {"includePatterns": None, "dataWriters": [], "guid": "1", "dataWriter": writer}
    job = load_job(old(**keys, coordinatorDataWriter=writer))
    assert not re.search(job.include[0], SEED)
    warned = [record.getMessage().split(": ")[1] for record in caplog.records]
    assert warned == ["dataWriters", "includePatterns", "dataWriter.pluginProperties.colour", "coordinatorDataWriter"]


def test_search_and_csv_have_their_own_defaults():
    search = plugin("extractor.TextSearchExtractor", searchstring="pier", suffixlength="25")
    csv = plugin("writer.CsvFileWriter", filename="a.csv", fieldorder="matchStartIdx;matchText;link2;url;")
    native = convert_job(
        old(dataExtractor=search, dataWriter=csv, dataEnhancers=[plugin("enhancer.DeduplicationEnhancer")])
    )
    expected = {"type": "search", "text": "pier", "mode": "fulltext", "case_sensitive": False, "context": 25}
    assert native["extractors"] == [expected]
    assert native["enhancers"] == [{"type": "dedup", "fields": ["id"]}]
    (writer,) = native["writers"]
    assert (writer["header"], writer["append"]) == (False, False)
    assert [column["field"] for column in writer["fields"][:3]] == ["index", "text", "anchors.2.url"]


def test_file_types_limit_only_file_urls():
    search = plugin("extractor.TextSearchExtractor", searchstring="a", supportedfiletypes="txt, .PDF")
    patterns = load_job(old(dataExtractor=search)).extractors[0].options["urls"]
    urls = ["file:///a.TXT", "file:///a.pdf", "file:///a.doc", SEED + "a.doc"]
    assert [any(re.search(pattern, url) for pattern in patterns) for url in urls] == [True, True, False, True]


def test_jms_becomes_the_coordinators_writer_or_stomp():
    jms = plugin("writer.JmsDataWriter", jmsDestination="datasponge.output.topic")
    assert load_job(old(dataWriter=jms, coordinatorDataWriter=plugin("writer.PrintWriter"))).writers[0].type == "print"
    assert "--set writers.0.url=" in mistakes(load_job, old(dataWriter=jms))["writers.0.url"]
    assert load_job(old(dataWriter=jms), ["writers.0.url=stomp://localhost"]).writers[0].type == "stomp"
    assert convert_job(old(dataWriter=jms))["writers"][0]["url"] == "${STOMP_URL}"


def test_mistakes_stand_under_the_old_keys():
    job = old(
        startUrls=["http://a b/"],
        mode="TWICE",
        maxThreads="many",
        ignorePatterns=["[a&&b]", "a{2,1}"],
        dataExtractor=plugin("extractor.GroovyExtractor"),
        dataEnhancers=[plugin("enhancer.DeduplicationEnhancer", customDetector="com.example.Mine")],
        dataWriter={"className": "com.example.MyJdbcWriter"},
    )
    found = mistakes(load_job, job)
    assert "script" in found.pop("dataExtractor.className")
    assert "script" in found.pop("dataEnhancers.0.pluginProperties.customDetector")
    assert '"sql"' in found.pop("dataWriter.className")
    assert set(found) == {"startUrls.0", "mode", "maxThreads", "ignorePatterns.0", "ignorePatterns.1"}


def test_set_takes_old_keys_and_native_ones():
    job = load_job(old(), ["maxThreads=3", "politeness.delay=0", "includePatterns=a"])
    assert (job.concurrency, job.politeness.delay, job.include) == (3, 0, ["^(?:a)$"])


def test_a_converted_job_is_the_same_job():
    assert stored_form(load_job(json.dumps(convert_job("data-sponge")))) == stored_form(load_job("data-sponge"))


@pytest.mark.parametrize(
    ("java", "matches", "misses"),
    [
        ("a|b", "b", "ab"),
        ("(?i)abc", "ABC", "ABCD"),
        ("a(?i)b|c", "C", "Ab"),
        ("(a(?i)b)c", "aBc", "aBC"),
        ("(?iu)a(?-i)b", "Ab", "AB"),
        (r"\Qa.b?\E.", "a.b?x", "axb?x"),
        (r"\p{Alpha}+\P{Digit}[\p{Punct}\d]", "ab-/", "ab1/"),
        (r"(?<x>a+)-\k<x>(?<!b)\z", "aa-aa", "aa-a"),
        ("[a-c[x-z]]+", "ay", "a["),
        (r"\x{41}\0102\h", "AB ", "ABh"),
        ("a*+b[(?i)|]", "aab|", "aab"),
    ],
)
def test_java_patterns_match_as_in_java(java, matches, misses):
    pattern = re.compile(whole_url_pattern(java))
    assert pattern.search(matches)
    assert not pattern.search(misses)


@pytest.mark.parametrize("java", ["[a-z&&[^b]]", "[a[^b]]", r"\p{InGreek}", r"[\P{Alpha}]", "a)(b", "[a", "(a"])
def test_what_python_cannot_match_is_refused(java):
    assert list(mistakes(load_job, old(includePatterns=[java]))) == ["includePatterns.0"]


@pytest.mark.parametrize("mode", ["once", "ONCE"])
def test_the_mode_is_set_in_either_spelling(mode):
    assert load_job(old(mode="CONTINUOUS"), [f"mode={mode}"]).mode == "once"
