"""How each of a run's seeds fared."""

from spongescrapy import layout
from spongescrapy.queries import runs
from spongescrapy.queries.paging import ResultPage, page_of_lines
from spongescrapy.queries.view import CrawlView


def seed_results(crawl: CrawlView, run: int, after: str | None, limit: int) -> ResultPage:
    path = crawl.directory.run_folder(run) / layout.SEEDS
    if not runs.is_whole(crawl, run, path):
        raise runs.MissingOutputError(f"Run {run} has no report on its seeds here. It is written when a run ends.")
    return page_of_lines(path, b'"redirects_to"', runs.parse_record, after, limit)
