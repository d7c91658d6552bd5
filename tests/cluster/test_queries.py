"""Questions to one host's directory about a run that several hosts shared."""

from tests.support.site import pyramid


def test_a_part_of_an_earlier_runs_changes_is_not_passed_off_as_all(site, project, redis_server):
    job = project(start_urls=[site(pyramid(3)).url()])
    for _ in range(2):
        job.crawl("--redis", redis_server.url)
    assert len(job.sponge("changes", job.dir, "--run", 1).stdout.splitlines()) == 3
    job.output("summary.json").unlink()  # As on a host that led the run for a while, and did not end it.
    refused = job.sponge("changes", job.dir, "--run", 1, code=2)
    assert (refused.stdout, "on the host that ended it" in refused.stderr) == ("", True)
