"""The docs' examples."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from spongescrapy.cli.main import COMMANDS, build_parser
from spongescrapy.errors import JobError
from spongescrapy.job.loading import build_job, parse_job_text
from tests.support.programs import need
from tests.support.project import BIN, ROOT
from tests.support.scrapy_project import ScrapyProject
from tests.support.site import html

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    return [
        code
        for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
        if language in languages
    ]


def commands(page):
    text = "\n".join(blocks(page, "sh", "bash", "console")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?((?:sponge|scrapy) .*)", text, re.M):
        words = shlex.split(line, comments=True)
        yield words[
            : min([len(words), *(words.index(mark) for mark in ("|", ">", ">>", "<", "&", "&&") if mark in words)])
        ]


def jobs(page):
    return [code for code in blocks(page, "json") if re.search('"(start_urls|seeds_file)"', code)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_every_command_line_parses():
    parser = build_parser(list(COMMANDS))
    lines = [words[1:] for page in PAGES for words in commands(page) if words[0] == "sponge"]
    assert {parser.parse_args(words).command for words in lines} >= {"crawl", "feed", "serve", "wacz"}


def test_every_job_is_valid(tmp_path):
    examples = [
        code for page in PAGES if page.name != "plugins.md" for code in jobs(page)
    ]  # That page has its own test.
    assert len(examples) > 5
    for code in examples:
        for name in re.findall(r'"(?:seeds_file|recovery_log|cookies_file)": "([^"]+)"', code):
            (tmp_path / name).touch()
        for name in re.findall(r'"([\w-]+\.py)"', code):
            (tmp_path / name).write_text("def extract(response): return []\ndef enhance(record): return record\n")
        environment = dict.fromkeys(re.findall(r"\$\{(\w+)\}", code), "value")
        try:
            build_job(parse_job_text(code, "example"), source="example", folder=tmp_path, environment=environment)
        except JobError as error:
            pytest.fail(f"{error}\n{code}")


@pytest.mark.parametrize(
    "name", ["README.md", "docs/crawling.md", "docs/recrawling.md", "docs/link-audit.md", "docs/python.md"]
)
def test_a_page_runs_as_written(site, project, name):
    web, page, job = site({"/": html("/about"), "/about": html()}), ROOT / name, project()

    def aimed(text):
        return text.replace("https://example.org/", web.url()).replace("example.org", "127.0.0.1")

    for code in jobs(page)[:1]:
        job.file.write_text(json.dumps(json.loads(aimed(code))))
    runs = [[BIN / words[0], *map(aimed, words[1:])] for words in commands(page) if words[1] != "serve"]
    # The client's examples need a service, and run with its tests.
    runs += [[sys.executable, "-c", aimed(code)] for code in blocks(page, "python") if "client." not in code]
    for command in runs:
        environment = job.env | {"SCRAPY_SETTINGS_MODULE": "spongescrapy.settings"}
        done = subprocess.run(command, cwd=job.folder, env=environment, capture_output=True, text=True, timeout=100)
        assert done.returncode == 0, done.stderr
    assert web.counts()["/about"]


OPENINGS = {  # Each page, a file that its first example leaves in `crawls`, and some text of that file.
    "access.md": ("job/latest/records.jsonl", "Members"),
    "archiving.md": ("port/warc/*.cdxj", "/docs/tides"),
    "from-data-sponge.md": ("Harbour/latest/records.jsonl", "/docs/tides"),
    "from-heritrix.md": ("ports/warc/*.cdxj", "/docs/tides"),
    "from-wget.md": ("port/mirror/*/docs/tides*.html", "Spring tides"),
    "javascript.md": ("job/latest/records.jsonl", "Built by a script"),
    "plugins.md": ("job/latest/records.jsonl", '"minutes"'),
    "scraping.md": ("shop/latest/records.jsonl", '"name":"Axe"'),
    "search.md": ("docs-search/markdown/*/docs/tides~*.md", "Spring tides"),
    "text.md": ("manual/latest/records.jsonl", "# Springs"),
    "writers.md": ("site/latest/pages.csv", "/docs/tides"),
}


@pytest.mark.parametrize("name", OPENINGS)
def test_a_pages_first_example_runs(site, project, name):
    if name == "javascript.md":
        need("chromium")
    web = site(
        {
            "/": html("/docs/", "/catalogue/", "/members", "/app"),
            "/docs/": html("/docs/tides"),
            "/docs/tides": html(text="<h1>Springs</h1><p>Spring tides come twice a month."),
            "/catalogue/": html(text="<div class=product data-sku=7><h2>Axe</h2></div>"),
            "/members": lambda asked: html(title="Members" if asked.headers["Authorization"] else "Guests"),
            "/app": html(text="<script>document.title = 'Built by a script'</script>"),
        }
    )
    job = project()
    job.env |= {"SITE_PASSWORD": "secret", "FILES_TOKEN": "token"}
    opening = job.folder / "opening.md"
    text = (ROOT / "docs" / name).read_text().partition("\n## ")[0]
    opening.write_text(text.replace("https://example.org/", web.url()))
    job.file.write_text(blocks(opening, "json")[0])
    (job.folder / "seeds.txt").write_text(web.url())
    for code in blocks(opening, "python"):
        (job.folder / code.split()[1]).write_text(code)  # Its first line is a comment that names the file.
    for _, command, *words in commands(opening):
        job.sponge(command, *words, *(["--set", "politeness.delay=0"] if command == "crawl" else []))
    pattern, wanted = OPENINGS[name]
    [output] = (job.folder / "crawls").glob(pattern)
    assert wanted in output.read_text()


def test_the_page_on_your_own_spider_runs_as_written(site, tmp_path):
    web = site({"/": html("mailto:office@port.example", "/about"), "/about": html(title="About")})
    page = ROOT / "docs" / "own-spider.md"
    addon, spider, job = blocks(page, "python")
    assert blocks(ROOT / "README.md", "python") == [addon]
    spider = spider.replace("https://example.org/", web.url()).replace("example.org", "127.0.0.1")
    project = ScrapyProject(tmp_path, spider, web.origin, addon + job)
    project.dir = tmp_path / "crawls" / "titles"
    for program, *words in commands(page):
        getattr(project, program)(*(word.replace("https://example.org/", web.url()) for word in words))
    assert (sorted(record["title"] for record in project.records()), project.records(2)) == (["About", "Title"], [])


def test_the_demo_shows_what_changed(project):
    job = project()
    done = subprocess.run(
        [sys.executable, ROOT / "demo" / "run.py"], cwd=job.folder, env=job.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "1 new, 1 changed, 1 gone." in done.stderr
