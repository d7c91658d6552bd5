"""What a crawl warns of reaches its summary."""

import json
import logging
import subprocess
import sys

from spongescrapy.crawl.warnings import MAX_CHARACTERS, MAX_OF_A_KIND, MORE, WarningCollector, warnings_of
from tests.support.site import html


def test_a_summary_has_the_warnings_of_the_job_the_run_and_its_writers(site, tmp_path):
    writers = [
        {"type": "csv", "types": ["itme"]},
        {"type": "csv", "path": "prices.csv", "types": ["page"], "fields": ["prise"]},
        {"type": "jsonl", "types": ["broken_link", "gone"]},
    ]
    job = {"start_urls": [site({"/": html()}).url()], "check_links": True, "writers": writers}
    job["extractors"] = ["page", {"type": "fields", "fields": {"title": "title", "cost": ".cost"}}]
    command = [sys.executable, "-m", "spongescrapy", "crawl", json.dumps(job), "--dir", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    wrong_type, idle, field, column = json.loads((tmp_path / "latest/summary.json").read_text())["warnings"]
    assert wrong_type.startswith('writers.0.types: this job gives no record of type "itme"')
    assert idle == "The csv writer (writers.0) got no record, since its `types` match none of the run's: item, page."
    assert field == "No page had a match for `cost`, so that is empty in every record."
    assert "No record written to prices.csv had `prise`" in column


def test_a_continued_run_warns_only_of_what_is_still_empty(site, tmp_path):
    extractors = [
        {"type": "fields", "fields": {"cost": "b"}},
        {"type": "fields", "record_type": "row", "each": "tr", "fields": {"cell": "td"}},
    ]
    web = site({"/": html("/a"), "/a": html(text="<b>5</b>")})
    job = {"start_urls": [web.url()], "max_pages": 1, "extractors": extractors, "politeness": {"delay": 0}}

    def warnings(*flags):
        command = [sys.executable, "-m", "spongescrapy", "crawl", json.dumps(job), "--dir", tmp_path, *flags]
        subprocess.run(command, check=True, capture_output=True)
        return json.loads((tmp_path / "latest/summary.json").read_text())["warnings"]

    no_cost, no_rows = warnings()
    assert "`cost`" in no_cost
    assert no_rows.startswith("The fields extractor (extractors.1) gave no record.")
    assert warnings("--continue") == [no_rows]


def test_warnings_are_bounded_masked_and_last_one_run(crawl):
    job, logger = crawl({"/": html()}), logging.getLogger("spongescrapy.example")
    job.run()
    for _process in range(2):
        collector = WarningCollector()
        collector.start()
        for number in range(100):
            logger.warning("Page %d is odd.", number)
        logger.warning("https://me:hunter2@site.test/ \x1b[2J%s", "x" * 5000)
        collector.stop()
        collector.save(job.frontier)
    *pages, long, more = warnings_of(job.frontier)
    assert pages == [f"Page {number} is odd." for number in range(MAX_OF_A_KIND)]
    assert (long[:36], len(long), more) == ("https://me:***@site.test/ \\x1b[2Jxxx", MAX_CHARACTERS, MORE)
    job.run()
    assert job.summary["warnings"] == []
