"""The keys of a job file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PrivateAttr,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from spongescrapy.job.options import Options, switch, without_nulls
from spongescrapy.job.schedule import Schedule
from spongescrapy.job.values import (
    Domain,
    HeaderName,
    HeaderValue,
    Host,
    InputFile,
    MediaType,
    Name,
    ProxyUrl,
    Regex,
    Scheme,
    Seed,
    Selector,
    WholeUrl,
)

__all__ = ["Options"]

PluginKind = Literal["extractor", "enhancer", "writer", "frontier"]
PLUGIN_LISTS: dict[str, PluginKind] = {"extractors": "extractor", "enhancers": "enhancer", "writers": "writer"}


class Politeness(Options):
    delay: float = Field(
        default=0.25,
        ge=0,
        description="Least seconds between the starts of two requests to a host, across all workers. "
        "A longer `Crawl-delay` or `Retry-After` wins.",
    )
    per_host: int = Field(default=2, ge=1, description="Most requests in flight to one host.")
    robots: bool = Field(default=True, description="Obey robots.txt, and a page's own `nofollow`.")
    max_wait: float = Field(
        default=300, ge=0, description="Seconds. A host that asks for a longer wait is left for the next run."
    )
    adaptive: bool = Field(default=True, description="Slow down for a host that struggles, until it recovers.")


class Auth(Options):
    user: str = Field(description="The user name.")
    password: str = Field(description="The password, best given as `${NAME}`.")


class Login(Options):
    url: WholeUrl = Field(description="The page with the login form.")
    fields: dict[str, str] = Field(description="Field name to value. The form's hidden fields are sent too.")


class Http(Options):
    timeout: float = Field(default=30, gt=0, description="The longest silence of a server, in seconds.")
    max_time: float = Field(default=600, gt=0, description="The longest download, in seconds.")
    retries: int = Field(
        default=2,
        ge=0,
        description="Further tries after 5xx, 429 or a network error. A throttled page gets more, even with 0.",
    )
    max_bytes: int = Field(default=104_857_600, ge=1, description="The largest body, in bytes after decompression.")
    verify_tls: bool = Field(default=True, description="Check servers' certificates.")
    ca_file: InputFile | None = Field(default=None, description="A PEM file with a private CA's certificates.")
    user_agent: HeaderValue | None = Field(
        default=None, description="The User-Agent header. Without it, the token for robots.txt is `spongescrapy`."
    )
    headers: dict[HeaderName, HeaderValue] = Field(
        default={}, description="Header name to value. The values count as secrets."
    )
    blocked: list[Regex] = Field(
        default=[], description="Regular expressions. A page that matches one is a failure, whatever its status."
    )
    proxy: ProxyUrl | None = Field(
        default=None, description="The URL of an HTTP, HTTPS or SOCKS5 proxy, which may hold `user:password@`."
    )
    http2: bool = Field(default=False, description="Use HTTP/2 with the `https` servers that offer it.")
    cookies: bool = Field(default=True, description="Keep the cookies that servers set, and send them back.")
    cookies_file: InputFile | None = Field(default=None, description="Cookies to start with, in Netscape's format.")
    auth: Auth | None = Field(default=None, description="Basic authentication.")
    login: Login | None = Field(default=None, description="A form login, repeated when the session expires.")
    render: bool | Literal["auto"] | list[Regex] = Field(
        default=False,
        description="Build pages in a browser: all of them, those that arrive as empty shells (`auto`), "
        "or those whose URL matches one of these regular expressions.",
    )
    wait_for: Selector | None = Field(default=None, description="A rendered page is whole once this selector matches.")
    scroll: bool = Field(default=False, description="Scroll a rendered page to its end, for as long as it grows.")
    click: list[Selector] = Field(
        default=[], description="Selectors of what to click in a rendered page, for as long as it grows."
    )
    browser: str | None = Field(default=None, description="The Chromium program that renders, if it is not found.")

    @field_validator("render", mode="before")
    @classmethod
    def _one_pattern(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) and value != "auto" and switch(value) is None else value

    @field_validator("proxy", mode="before")
    @classmethod
    def _blank_is_none(cls, value: Any) -> Any:
        return None if value == "" else value


class HostOverrides(Options):
    politeness: Politeness = Field(default=Politeness(), description="Keys that replace the job's for this host.")
    http: Http = Field(default=Http(), description="Keys that replace the job's for this host.")
    max_pages: int | None = Field(default=None, ge=0, description="Most pages from this host in a run.")


class Identity(Options):
    www: bool = Field(default=True, description="URLs that differ only in a leading `www.` are one page.")
    scheme: bool = Field(default=True, description="URLs that differ only in `http` and `https` are one page.")
    strip_params: list[str] = Field(
        default=[], description="Query parameters that tell no pages apart, besides session and tracking ones."
    )
    canonical: bool = Field(
        default=False, description="A page that names another live page as its canonical gives no records of its own."
    )


class Traps(Options):
    """0 or false turns a rule off, and `"traps": false` turns them all off."""

    max_repeats: int = Field(
        default=3, ge=0, description="Refuse a path that has a run of segments this many times in a row."
    )
    max_segments: int = Field(default=20, ge=0, description="Refuse a path with more segments.")
    max_url_length: int = Field(default=8000, ge=0, description="Refuse a URL with more characters.")
    same_content: bool = Field(
        default=True, description="Follow no links from a page with the same content as the page that led to it."
    )
    calendar_years: int = Field(
        default=10, ge=0, description="Follow a calendar's links this many years from today, at most."
    )
    max_filters: int = Field(
        default=6, ge=0, description="Refuse a link that adds a query parameter to a page that has this many."
    )
    crowd: int = Field(default=1000, ge=0, description="Past this many URLs of one shape, the rest of them go last.")

    @model_validator(mode="before")
    @classmethod
    def _switches(cls, given: Any) -> Any:
        if switch(given) is not None:
            given = dict.fromkeys(cls.model_fields, given)
        if not isinstance(given, dict):
            return given
        return {
            key: 0 if switch(value) is False else value for key, value in given.items() if switch(value) is not True
        }


class RevisitRule(Options):
    urls: list[Regex] = Field(min_length=1, description="Regular expressions, searched in the URL.")
    interval: float = Field(ge=0, le=1e10, description="Seconds between two checks of such a page. 0 is every run.")


class Revisit(Options):
    min_interval: float | None = Field(
        default=None,
        ge=0,
        le=1e10,
        description="Least seconds between two checks of a page, but for a hint or a rule. An hour, if not given.",
    )
    max_interval: float | None = Field(
        default=None,
        ge=0,
        le=1e10,
        description="Most seconds between two checks of a page, as far as `budget` allows. 30 days, if not given.",
    )
    rules: list[RevisitRule] = Field(default=[], description="Fixed intervals by URL. The first match holds.")
    budget: int | None = Field(
        default=None, ge=0, description="Most revisits in a run. Seeds, sitemaps and new URLs do not count."
    )

    @model_validator(mode="after")
    def _bounds_in_order(self) -> "Revisit":
        if self.bounds[0] > self.bounds[1]:
            raise ValueError("min_interval is longer than max_interval.")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """`min_interval` and `max_interval`. A default gives way to the one that is given."""
        longest = max(30 * 86400, self.min_interval or 0) if self.max_interval is None else self.max_interval
        return min(3600, longest / 4) if self.min_interval is None else self.min_interval, longest


class Recrawl(Options):
    conditional: bool = Field(default=True, description="Ask with `If-None-Match` and `If-Modified-Since`.")
    emit: Literal["all", "changes", "changed_records"] = Field(
        default="all",
        description="`changes` leaves out the records of `unchanged` and `unknown` pages. "
        "`changed_records` also leaves out the records of a changed page that are as they were.",
    )
    ignore: list[Selector] = Field(
        default=[], description="CSS selectors for the parts of a page whose changes do not count, such as clocks."
    )
    orphans: Literal["visit", "skip", "gone"] = Field(
        default="visit", description="What becomes of live pages that nothing links to any more."
    )
    gone_statuses: list[Annotated[int, Field(ge=300, le=599)]] = Field(
        default=[404, 410], description="The statuses by which a live page is gone."
    )
    max_gone: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="If a larger share of a host's live pages, and at least 20, would go or lose their records, "
        "they are `unknown` instead and the exit code is 3.",
    )
    revisit: Literal["always", "adaptive"] | Revisit = Field(
        default="always",
        description="`always` asks for every page in every run. `adaptive`, or an object that tunes it, "
        "asks only for the pages that are due.",
    )

    @property
    def adaptive(self) -> Revisit | None:
        """The options of `revisit`, unless it is `always`."""
        if isinstance(self.revisit, Revisit):
            return self.revisit
        return Revisit() if self.revisit == "adaptive" else None


class CheckLinks(Options):
    ignore: list[Regex] = Field(default=[], description="Regular expressions for targets that are not tested.")
    external: bool = Field(default=True, description="Test targets outside the scope too.")
    fragments: bool = Field(default=False, description="Test that each `#fragment` exists on its page.")
    warnings: bool = Field(default=False, description="Also give `link_warning` records, as for permanent redirects.")
    site_url: WholeUrl | None = Field(
        default=None, description="The site's public address. Links below it are tested below the seed."
    )
    clean_urls: bool = Field(default=False, description="In a folder, a link to `about` may mean `about.html`.")


ScopeKind = Literal["host", "domain", "prefix", "any"]


class SeedRules(Options):
    """An entry of `start_urls` that is an object."""

    url: Seed = Field(description="The seed.")
    scope: ScopeKind | None = Field(default=None, description="In place of the job's `scope` and `allowed_domains`.")
    max_depth: int | None = Field(default=None, ge=0, description="In place of the job's.")
    include: list[Regex] | None = Field(default=None, description="In place of the job's.")
    exclude: list[Regex] = Field(default=[], description="Besides the job's.")
    max_pages: int | None = Field(default=None, ge=1, description="Most pages of this seed in a run.")


class SeedWithRules(str):
    """Such an entry, once it is read. It is still its URL, as all the others are."""

    rules: SeedRules


def _read_seed(given: Any, read_url: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    if isinstance(given, SeedWithRules | SeedRules):
        given = (given.rules if isinstance(given, SeedWithRules) else given).model_dump()
    if not isinstance(given, dict):
        return read_url(given)
    rules = SeedRules.model_validate(given, context=info.context)
    if rules.model_dump(exclude_defaults=True).keys() == {"url"}:
        return rules.url
    seed = SeedWithRules(rules.url)
    seed.rules = rules
    return seed


def _write_seed(seed: str) -> Any:
    return seed.rules.model_dump(exclude_defaults=True) if isinstance(seed, SeedWithRules) else seed


StartUrl = Annotated[
    Seed, WrapValidator(_read_seed, json_schema_input_type=str | SeedRules), PlainSerializer(_write_seed)
]


class PluginSpec(BaseModel):
    """`{"type": NAME, ...options}`. The plugin's own model checks the options."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    type: str

    _templates: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def templates(self) -> dict[str, Any]:
        """The options that hold a ${NAME}, as they were written."""
        return self._templates

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str) else without_nulls(given)


class Job(Options):
    """A validated job file."""

    name: Name = Field(
        default="crawl", description="Names the crawl directory and the Redis keys. A job file's stem, if not given."
    )
    start_urls: list[StartUrl] = Field(
        default=[],
        description="The seeds: pages, sitemaps or `file:` folders. One with no scheme gets `http://`. "
        "An object gives a seed rules of its own.",
    )
    seeds_file: InputFile | None = Field(
        default=None, description="A file of seeds, plain, gzip or CSV, with optional `+` and `-` prefixes."
    )
    recovery_log: InputFile | None = Field(
        default=None, description="A Heritrix recovery journal to carry on from. It counts for one run."
    )
    scope: ScopeKind = Field(
        default="host",
        description="Where links are followed: on a seed's host (any port, with or without `www.`), "
        "in its domain and subdomains, below its folder, or anywhere.",
    )
    allowed_domains: list[Domain] = Field(
        default=[], description="Domains, with their subdomains, that replace the seeds as the source of the scope."
    )
    include: list[Regex] = Field(
        default=[], description="Regular expressions, searched in the URL. If given, one must match. Seeds are exempt."
    )
    exclude: list[Regex] = Field(
        default=[], description="Regular expressions for URLs to leave out. They win over `include`. Seeds are exempt."
    )
    skip_noindex: bool = Field(
        default=False, description="A page that says `noindex` gives no records. Its links are followed."
    )
    accept: list[MediaType] = Field(
        default=[],
        description="Media types that give records, such as `application/pdf` or `image/*`; all, if empty. "
        "HTML is still read for links.",
    )
    assets: bool | None = Field(
        default=None,
        description="Also fetch what pages embed, on any host. On by default with a `warc` or `mirror` writer.",
    )
    guess_assets: bool = Field(
        default=True, description="With `assets`, also try the names of files that stand in scripts and JSON."
    )
    check_links: CheckLinks | None = Field(
        default=None, description="`true`, or an object: test each link's and asset's target once."
    )
    sitemaps: bool | None = Field(
        default=None,
        description="Read the sitemaps that robots.txt names, else `/sitemap.xml`, and that of a seed's folder. "
        "On by default unless `max_depth` is set.",
    )
    max_depth: int | None = Field(default=None, ge=0, description="Most links from a seed, which has depth 0.")
    max_pages: int | None = Field(default=None, ge=1, description="Most pages in a run.")
    max_pages_per_host: int | None = Field(default=None, ge=1, description="Most pages from one host in a run.")
    max_seconds: float | None = Field(default=None, gt=0, description="The longest run, in seconds.")
    max_total_bytes: int | None = Field(default=None, ge=1, description="Most bytes of bodies in a run, as they came.")
    max_bytes_per_second: int | None = Field(
        default=None, ge=1, description="The average rate of all workers together. Requests wait to keep it."
    )
    min_free_disk: int | None = Field(
        default=None,
        ge=0,
        description="The crawl stops, and can be resumed, when its disk has fewer bytes free. "
        "If not given, 250 MB or a twentieth of the disk, whichever is less.",
    )
    concurrency: int = Field(default=32, ge=1, le=10_000, description="Requests in flight in one process.")
    politeness: Politeness = Field(default=Politeness(), description="How gently each host is crawled.")
    http: Http = Field(default=Http(), description="How requests are made.")
    hosts: dict[Host, HostOverrides] = Field(
        default={}, description="Host name to its own `politeness`, `http` and `max_pages`."
    )
    identity: Identity = Field(default=Identity(), description="Which URLs are one page.")
    traps: Traps = Field(
        default=Traps(), description="Rules against endless sites. 0 or `false` turns off one rule, or all of them."
    )
    recrawl: Recrawl = Field(default=Recrawl(), description="How later runs find and report changes.")
    mode: Literal["once", "continuous"] = Field(
        default="once", description="`continuous` starts the next run `interval` seconds after one ends."
    )
    interval: float = Field(default=3600, ge=0, description="Seconds between the runs of a continuous job.")
    schedule: Schedule | None = Field(
        default=None,
        description="A cron expression, or an object with its time zone, in place of `interval`. "
        "It makes `continuous` the default mode.",
    )
    keep_runs: int | None = Field(default=None, ge=1, description="How many runs' folders to keep; all, if not given.")
    fail_on: list[Literal["broken_links", "errors", "limit"]] = Field(
        default=[], description="What makes a run end with exit code 3."
    )
    extractors: list[PluginSpec] = Field(
        default_factory=lambda: [PluginSpec(type="page")], description="Each gives records for a response."
    )
    item_key: list[str] = Field(
        default=[],
        description="For a spider of your own: the fields that identify an item, in place of its request and position.",
    )
    enhancers: list[PluginSpec] = Field(default=[], description="Each changes or drops a record, in order.")
    writers: list[PluginSpec] = Field(
        default_factory=lambda: [PluginSpec(type="jsonl")],
        description="Each gets every record, or only those in its `types`.",
    )
    handlers: dict[Scheme, str] = Field(
        default={}, description="URL scheme to a Scrapy download handler, as `package.module.Class` or `file.py:Class`."
    )
    frontier: PluginSpec | None = Field(
        default=None, description="The back end that holds the queue and the history, if not SQLite."
    )

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _is_stored: bool = PrivateAttr(default=False)
    _warnings: tuple[tuple[str, str], ...] = PrivateAttr(default=())

    @field_validator("start_urls")
    @classmethod
    def _rules_once(cls, seeds: list[str]) -> list[str]:
        rules: dict[str, SeedRules] = {}
        for seed in seeds:
            if isinstance(seed, SeedWithRules) and rules.setdefault(seed, seed.rules) != seed.rules:
                raise ValueError("gives one URL two sets of rules. Merge the two entries.")
        return seeds

    @field_validator("check_links", mode="before")
    @classmethod
    def _on_or_off(cls, value: Any) -> Any:
        return {True: {}, False: None, None: value}[switch(value)]

    @model_validator(mode="before")
    @classmethod
    def _schedule_repeats(cls, given: Any) -> Any:
        is_implied = isinstance(given, dict) and given.get("schedule") is not None and given.get("mode") is None
        return given | {"mode": "continuous"} if is_implied else given

    @property
    def folder(self) -> Path:
        """What the job's input paths are relative to."""
        return self._folder

    @property
    def warnings(self) -> tuple[tuple[str, str], ...]:
        """What loading found that it asks for in vain, each with its key."""
        return self._warnings

    @property
    def is_stored(self) -> bool:
        """Whether it was read back from a crawl's store, to be shown and not run."""
        return self._is_stored

    @property
    def fetches_assets(self) -> bool:
        from spongescrapy.job.needs import Need, writers_needing

        return bool(writers_needing(self, Need.ASSETS)) if self.assets is None else self.assets

    @property
    def seed_rules(self) -> list[SeedRules]:
        """Of the seeds that have their own."""
        return [seed.rules for seed in self.start_urls if isinstance(seed, SeedWithRules)]

    @property
    def limits_depth(self) -> bool:
        return any(holder.max_depth is not None for holder in self.seed_rules) or self.max_depth is not None

    def for_seed(self, seed: SeedRules) -> "Job":
        """The job as it would be with this seed alone."""
        own = seed.model_dump(include={"scope", "max_depth", "include"}, exclude_none=True)
        own |= {"start_urls": [seed.url], "exclude": self.exclude + seed.exclude}
        return self.model_copy(update=own | ({"allowed_domains": []} if seed.scope else {}))

    @property
    def reads_sitemaps(self) -> bool:
        return self.max_depth is None if self.sitemaps is None else self.sitemaps

    def politeness_for(self, host: str) -> Politeness:
        if not host and "delay" not in self.politeness.model_fields_set:  # A disk needs no rest.
            return self.politeness.model_copy(update={"delay": 0})
        own = self.hosts.get(host)
        return self.politeness if own is None else self.politeness.model_copy(update=_given(own.politeness))

    def http_for(self, host: str) -> Http:
        own = self.hosts.get(host)
        return self.http if own is None else self.http.model_copy(update=_given(own.http))


def _given(options: Options) -> dict[str, Any]:
    return {key: getattr(options, key) for key in options.model_fields_set}
