import json

import pytest

from spongescrapy.errors import JobError
from spongescrapy.job.loading import load_job


def load(**options):
    return load_job(json.dumps({"start_urls": "http://a.test/", "writers": [{"type": "csv", **options}]}))


@pytest.mark.parametrize(
    ("path", "append"),
    [
        ("report.html", False),
        ("report.html", True),
        ("x/../state/a", True),
        ("x/../../../state/a", False),
        ("../1/crawl.log", False),
        ("../../latest/summary.json", False),
    ],
)
def test_a_writer_cannot_have_a_file_of_the_crawl(path, append):
    with pytest.raises(JobError, match=r"writers\.0\.path.*the crawl"):
        load(path=path, append=append)


@pytest.mark.parametrize("path", ["x/../state/a", "../all.csv", "../../all.csv", "../../../state/a", "/state/a"])
def test_other_paths_from_the_run_folder_are_free(path):
    load(path=path)
