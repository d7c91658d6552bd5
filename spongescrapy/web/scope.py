"""Which URLs belong to a crawl."""

from bisect import insort
from collections.abc import Callable
from functools import cache
from urllib.parse import unquote

from spongescrapy.job.schema import Job, SeedWithRules
from spongescrapy.web.identity import even_escapes
from spongescrapy.web.urls import folder_of, host_of, is_address, normalize, split, without_www


class Scope:
    """A growing set of rules, each a short string that workers can share.

    A rule is `host:NAME`, `domain:NAME`, `prefix:HOST/FOLDER/`, `file:HOST/PATH/`, `+PREFIX` or `-PREFIX`.
    A seed's redirect may also add `page:HOST/PATH`, or `section:HOST/PATH` for a page and all that lies below it.
    A seed with rules of its own has a scope of its own in `seeds`, which `seed:KIND URL RULE` adds to.
    """

    def __init__(self, job: Job) -> None:
        self._kind = None if job.allowed_domains else job.scope
        self._hosts = _PackedSet()
        self._pages: set[str] = set()
        self._domains, self._folders, self._files = _Prefixes(), _Prefixes(), _Prefixes()
        self._widened, self._cut = _Prefixes(), _Prefixes()
        for name in job.allowed_domains:
            if url := _typed_url(name.strip().lstrip("*.")):
                self.add(f"domain:{host_of(url)}")
        self.seeds: dict[str, Scope] = {}
        self._seeds_by_host: dict[str, dict[str, None]] = {}
        """Under "" stand those whose scope is not bound to a domain."""
        self._plain_folders = _Prefixes()
        has_rules = bool(job.seed_rules)
        for given in job.start_urls:
            if (seed := normalize(str(given))) is None:
                continue
            if isinstance(given, SeedWithRules):
                own = self.seeds[seed] = Scope(job.for_seed(given.rules))
                self._seeds_by_host.setdefault(_anchor(seed) if own._kind not in (None, "any") else "", {})[seed] = None
                continue
            if has_rules:
                self._plain_folders.add(_place(folder_of(seed)))
            if rule := self.rule_for(seed):
                self.add(rule)
        self._has_plain_seeds = not has_rules or bool(self._plain_folders.lengths or job.seeds_file)

    def rule_for(self, seed_url: str) -> str | None:
        """What a seed adds to the scope, or None if seeds do not shape it."""
        if seed_url.startswith("file:"):
            return f"file:{even_escapes(seed_url[7:].partition('?')[0]).rstrip('/')}/"
        if self._kind == "prefix":
            return f"prefix:{_place(folder_of(seed_url))}"
        if self._kind in ("host", "domain"):
            return f"{self._kind}:{without_www(host_of(seed_url))}"
        return None

    def rule_for_move(self, seed_url: str, target: str) -> str | None:
        """What a seed's redirect adds to the scope. A seed that names a part of a site never opens more than a part."""
        if seed := next(filter(None, self._seeds_at(seed_url)), None):
            own = self.seeds[seed]
            rule = own.rule_for_move(seed_url, target)
            return rule and f"seed:{own._kind} {seed} {rule}"
        if self._kind != "prefix":
            return self.rule_for(target)
        host, _, path = _place(seed_url).partition("?")[0].partition("/")
        if self._folders.match(f"{host}/"):
            return self.rule_for(target)
        if self._folders.match(_place(folder_of(seed_url))):
            return _rule_for_moved_part(f"/{path}", target)
        if self._folders.match(f"{host}/{path}/"):  # An earlier hop made it a section.
            return _rule_for_moved_part(f"/{path}/", target)
        return f"page:{_place(target)}"

    def add(self, rule: str) -> bool:
        """False if the rule was there already, or cannot be read."""
        if rule.startswith(("+", "-")):
            prefixes = self._widened if rule[0] == "+" else self._cut
            return sum(map(prefixes.add, surt_prefixes(rule[1:]))) > 0
        kind, _, value = rule.partition(":")
        if kind == "seed":
            return self._add_for_seed(*value.split(" ", 2))
        if kind == "host":
            return self._hosts.add(value)
        if kind == "domain":
            return self._domains.add(_reversed_host(value))
        if kind == "prefix":
            return self._folders.add(value)
        if kind in ("page", "section"):
            is_new = value not in self._pages
            self._pages.add(value)
            return sum(self._folders.add(value + end) for end in "/?" if kind == "section") > 0 or is_new
        return kind == "file" and self._files.add(unquote(value))

    def _add_for_seed(self, kind: str, seed: str, rule: str) -> bool:
        own = self.seeds.get(seed)
        if own is None or own._kind != kind:
            return False
        host = _anchor(f"http://{rule.partition(':')[2]}/")
        self._seeds_by_host.setdefault(host, {})[seed] = None
        return own.add(rule)

    def seeds_for(self, url: str) -> list[str | None]:
        """The seeds whose rules apply: those whose scope has the URL. None stands for all with no rules of their own.

        If it lies in the folder of some of them, the others do not count.
        """
        if not self.seeds or self.cuts(url):
            return [None] if self.covers(url) else []
        labels, place = _anchor(url).split("."), _place(url)
        domains = (".".join(labels[start:]) for start in range(len(labels) + 1))
        near = dict.fromkeys(seed for domain in domains for seed in self._seeds_by_host.get(domain, ()))
        covering = [seed for seed in near if self.seeds[seed].covers(url)]
        inside = [seed for seed in covering if place.startswith(_place(folder_of(seed)))]
        if self._covers_plainly(url) and (not inside or self._plain_folders.match(place)):
            return [*inside, None] if self._plain_folders.match(place) else [*covering, None]
        return [*(inside or covering)]

    def covers_move(self, seed_url: str, target: str) -> bool:
        """Whether a seed's own scope has the target of its redirect. Another seed's would bring other rules."""
        if not self.seeds:
            return self.covers(target)
        scopes = (self.seeds[seed].covers if seed else self._covers_plainly for seed in self._seeds_at(seed_url))
        return any(covers(target) for covers in scopes)

    def _seeds_at(self, url: str) -> list[str | None]:
        """Which seeds a URL is, or may be where they have moved to."""
        if url in self.seeds:
            return [url]
        seeds = self.seeds_for(url) if self.seeds else []
        return [seed for seed in seeds if not (seed and self.reaches_anywhere(seed))] or seeds

    def reaches_anywhere(self, seed: str) -> bool:
        return self.seeds[seed]._kind == "any"

    def covers(self, url: str) -> bool:
        if self.seeds and not self.cuts(url):
            return bool(self.seeds_for(url))
        return self._covers_plainly(url)

    def _covers_plainly(self, url: str) -> bool:
        if url.startswith("file:"):
            path = unquote(url[7:].partition("?")[0]) + "/"
            return "/../" not in path and self._files.match(path)  # An escaped slash can hide a dot segment.
        if self._cut.lengths and self.cuts(url):
            return False
        if self._kind == "any":
            return self._has_plain_seeds
        host = host_of(url)
        return bool(
            without_www(host) in self._hosts
            or (self._domains.lengths and self._domains.match(_reversed_host(host)))
            or (self._folders.lengths and self._folders.match(_place(url)))
            or (self._pages and _place(url) in self._pages)
            or (self._widened.lengths and self._widened.match(surt_form(url)))
        )

    def cuts(self, url: str) -> bool:
        """Whether a `-` prefix rules the URL out."""
        return bool(self._cut.lengths) and self._cut.match(surt_form(url))


def _anchor(url: str) -> str:
    return without_www(host_of(url)).rstrip(".")


def _rule_for_moved_part(old: str, target: str) -> str:
    """The rule for where the part of a site that holds the path `old` has gone."""
    place = _place(target)
    host, _, path = place.partition("?")[0].partition("/")
    old_folder, folder, name = folder_of(old), folder_of(f"/{path}"), path.rpartition("/")[2]
    if old == old_folder and name and ("." not in name or old.endswith(f"/{name}/")):
        return f"section:{host}/{path}"  # As from /jobs/ to /jobs or /careers.
    is_parent = folder != old_folder and old_folder.startswith(folder)
    has_own_host = folder == "/" and f"/{host.partition('.')[0]}/" in old_folder and host.count(".") > 1
    return f"page:{place}" if is_parent and not has_own_host else f"prefix:{host}{folder}"


def same_domain(url: str, other: str) -> bool:
    """Whether both hosts lie in one registrable domain, as `a.port.co.uk` and `b.port.co.uk` do."""
    first, second = without_www(host_of(url)), without_www(host_of(other))
    if first == second:
        return True
    if is_address(first) or is_address(second):
        return False
    registrable = _registrable_domains()
    return registrable(first) == registrable(second)


def surt_form(url: str) -> str:
    """Heritrix's form: `https://www.port.example:81/A` is `http://(example,port,www,:81)/a`."""
    scheme, authority, target = split(url)
    host = host_of(url)
    labels = host if is_address(host) else ",".join(reversed(host.split("."))) + ","
    return (
        f"{'http' if scheme == 'https' else scheme}://({labels}{authority[len(host) :]}){even_escapes(target)}".lower()
    )


def surt_prefixes(typed: str) -> list[str]:
    """What follows a `+` or `-` in a seeds file, as prefixes of SURT forms. Empty if it cannot be read."""
    typed = typed.strip()
    if typed.startswith("("):
        typed = f"http://{typed}"
    if typed.partition("://")[2].startswith("("):
        return [even_escapes(typed).lower().replace("https://(", "http://(", 1)]
    url = _typed_url(typed)
    if url is None or url.startswith("file:"):
        return []
    if "/" in typed.split("://", 1)[-1]:
        return [surt_form(folder_of(url))]
    start = surt_form(url).partition(")")[0]
    # Left open, 10.0.0.1 would take in 10.0.0.12, and port 81 port 8100.
    return [start] if start.endswith(",") else [f"{start})", f"{start}:"]


class _PackedSet:
    """A set of strings at little more than their own size, where `set` spends some 90 bytes on each."""

    def __init__(self) -> None:
        self._buckets: dict[int, str] = {}

    def __contains__(self, text: str) -> bool:
        return f"\n{text}\n" in self._buckets.get(hash(text) & 0xFFFF, "")

    def add(self, text: str) -> bool:
        number = hash(text) & 0xFFFF
        bucket = self._buckets.get(number, "\n")
        if f"\n{text}\n" in bucket:
            return False
        self._buckets[number] = f"{bucket}{text}\n"
        return True


class _Prefixes:
    """Tells whether a text starts with any of its members, in a time that does not grow with their number."""

    def __init__(self) -> None:
        self.lengths: list[int] = []
        self._last_characters: set[str] = set()
        self._members = _PackedSet()

    def add(self, prefix: str) -> bool:
        if not prefix or not self._members.add(prefix):
            return False
        self._last_characters.add(prefix[-1])
        if len(prefix) not in self.lengths:
            insort(self.lengths, len(prefix))
        return True

    def match(self, text: str) -> bool:
        for length in self.lengths:
            if length > len(text):
                break
            if text[length - 1] in self._last_characters and text[:length] in self._members:
                return True
        return False


def _typed_url(text: str) -> str | None:
    return normalize(text if "://" in text else f"http://{text}")


def _reversed_host(host: str) -> str:
    """Spelled backwards, a domain is a prefix of its subdomains."""
    return host.rstrip(".")[::-1] + "."


def _place(url: str) -> str:
    _, authority, target = split(url)
    return without_www(authority) + even_escapes(target)


@cache
def _registrable_domains() -> Callable[[str], str]:
    from tldextract import TLDExtract

    # With no URLs and no cache it reads the list that it ships with, and contacts nobody.
    extract = TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)

    def registrable(host: str) -> str:
        parts = extract(host)
        return f"{parts.domain}.{parts.suffix}" if parts.suffix else ".".join(host.split(".")[-2:])

    return registrable
