"""The keys of a job file."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr


class Options(BaseModel):
    """The base of every object in a job, a plugin's options included."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Politeness(Options):
    delay: float = 0.25
    per_host: int = 2
    robots: bool = True
    max_wait: float = 300
    adaptive: bool = True


class Auth(Options):
    user: str
    password: str


class Login(Options):
    url: str
    fields: dict[str, str]


class Http(Options):
    timeout: float = 30
    max_time: float = 600
    retries: int = 2
    max_bytes: int = 104_857_600
    verify_tls: bool = True
    ca_file: str | None = None
    user_agent: str | None = None
    headers: dict[str, str] = {}
    blocked: list[str] = []
    proxy: str | None = None
    cookies: bool = True
    cookies_file: str | None = None
    auth: Auth | None = None
    login: Login | None = None
    render: bool | Literal["auto"] | list[str] = False
    browser: str | None = None


class HostOverrides(Options):
    politeness: Politeness = Politeness()
    http: Http = Http()
    max_pages: int | None = None


class Identity(Options):
    www: bool = True
    scheme: bool = True
    strip_params: list[str] = []


class Traps(Options):
    """0 or false turns a rule off, and `"traps": false` turns them all off."""

    max_repeats: int = 3
    max_segments: int = 20
    max_url_length: int = 8000
    same_content: bool = True
    calendar_years: int = 10
    max_filters: int = 6
    crowd: int = 1000


class Recrawl(Options):
    conditional: bool = True
    emit: Literal["all", "changes"] = "all"
    ignore: list[str] = []
    orphans: Literal["visit", "skip", "gone"] = "visit"
    gone_statuses: list[int] = [404, 410]
    max_gone: float = 0.5


class CheckLinks(Options):
    ignore: list[str] = []
    external: bool = True
    fragments: bool = False


class PluginSpec(BaseModel):
    """`{"type": NAME, ...options}`. The plugin's own model checks the options."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    type: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Job(Options):
    name: str = "crawl"
    start_urls: list[str] = []
    seeds_file: str | None = None
    recovery_log: str | None = None
    scope: Literal["host", "domain", "prefix", "any"] = "host"
    allowed_domains: list[str] = []
    include: list[str] = []
    exclude: list[str] = []
    accept: list[str] = []
    assets: bool | None = None
    check_links: CheckLinks | None = None
    sitemaps: bool | None = None
    max_depth: int | None = None
    max_pages: int | None = None
    max_pages_per_host: int | None = None
    max_seconds: float | None = None
    concurrency: int = 32
    politeness: Politeness = Politeness()
    http: Http = Http()
    hosts: dict[str, HostOverrides] = {}
    identity: Identity = Identity()
    traps: Traps = Traps()
    recrawl: Recrawl = Recrawl()
    mode: Literal["once", "continuous"] = "once"
    interval: float = 3600
    keep_runs: int | None = None
    fail_on: list[Literal["broken_links", "errors", "limit"]] = []
    extractors: list[PluginSpec] = Field(default_factory=lambda: [PluginSpec(type="page")])
    enhancers: list[PluginSpec] = []
    writers: list[PluginSpec] = Field(default_factory=lambda: [PluginSpec(type="jsonl")])
    handlers: dict[str, str] = {}
    frontier: PluginSpec | None = None

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """What the job's input paths are relative to."""
        return self._folder

    @property
    def fetches_assets(self) -> bool:
        return any(writer.type == "warc" for writer in self.writers) if self.assets is None else self.assets

    @property
    def reads_sitemaps(self) -> bool:
        return self.max_depth is None if self.sitemaps is None else self.sitemaps

    def politeness_for(self, host: str) -> Politeness:
        own = self.hosts.get(host)
        return self.politeness if own is None else self.politeness.model_copy(update=_given(own.politeness))

    def http_for(self, host: str) -> Http:
        own = self.hosts.get(host)
        return self.http if own is None else self.http.model_copy(update=_given(own.http))


def _given(options: Options) -> dict[str, Any]:
    return {key: getattr(options, key) for key in options.model_fields_set}
