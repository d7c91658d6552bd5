"""The crawl directory's full-text index, on SQLite's FTS5. The `index` writer fills it, and `sponge search` asks it."""

import hashlib
import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from spongescrapy.errors import StoreError, StoreUnavailableError, UsageError

FORMAT = 1
PATH = "index/search.sqlite"
MAX_WORDS = 100
"""In a query."""
SNIPPET_WORDS = 24
_MAX_NESTING = 3

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, url TEXT, anchor TEXT, digest BLOB NOT NULL
);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    title, headings, text, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co Mn Mc'"
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_RANKED = "SELECT rowid, bm25(words, 5, 3, 1) AS cost FROM words WHERE words MATCH ? ORDER BY cost, rowid LIMIT ?"
# The plus keeps the rows from being sought one by one, which would expand a prefix anew for each.
_SHOWN = f"""
SELECT rowid, title, headings, snippet(words, 2, '', '', '…', {SNIPPET_WORDS}) FROM words
WHERE words MATCH ? AND +rowid IN (SELECT value FROM json_each(?))
"""

_BREAK = "\u200b"
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where spaces do not bound the words that people seek.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
_INVISIBLE = re.compile("[\xad\u2060\ufe00-\ufe0f]")
# Ligatures, wide letters and digits, and narrow kana. All of NFKC would turn 10² into 102.
_VARIANTS = re.compile("[\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f]+")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_MARKUP = re.compile(
    r"""
    (?=[\\`*!\[\#>\ ]) (?:
        ^[ >]*+ (?P<fence>`{3,9}+) [^`\n]*+ \n (?P<block>(?s:.*?)) (?: \n [ >]*+ (?P=fence) $ | \Z)
      | \\ (?P<escaped>[-\\`*_\[\]<>&~\#+=|:.)])
      | (?<!`) (?P<ticks>`{1,2}+) (?P<code>[^\n]{1,500}?) (?<!`) (?P=ticks) (?!`)
      | !?\[ (?P<words>(?: \\. | `[^`\n]{1,500}+` | [^\[\]\\] ){0,500}+) \]
        \( <? (?:https?|mailto|file): (?: [^\s()\\] | \\. | \([^\s()]*+\) )*+ \)
      | (?<![\w*]) (?P<stars>\*{1,3}+) (?P<stressed>\S[^\n]{0,500}?) (?<![\s\\]) (?P=stars) (?![\w*])
      | ^ (?: \#{1,6}\  | (?:>(?:\ |$))++ )
    )""",
    re.MULTILINE | re.VERBOSE,
)
_TERM = re.compile(r'"([^"]*)"|([^\s"]+)')


class Hit(NamedTuple):
    """A page that matches, with its best record."""

    url: str
    title: str | None
    headings: list[str]
    anchor: str | None
    snippet: str
    score: float
    id: str


class FullTextIndex:
    """Each call opens the file anew, and so notices when it has been deleted or replaced."""

    def __init__(self, crawl_folder: Path) -> None:
        self.path = crawl_folder.absolute() / PATH

    def create(self) -> bool:
        """Makes it if it is missing, and says whether it is empty."""
        with self._connect(create=True) as database:
            return database.execute("SELECT 1 FROM records").fetchone() is None

    def holds(self, id: str) -> bool:
        with self._connect(create=True) as database:
            return database.execute("SELECT 1 FROM records WHERE id = ?", (id,)).fetchone() is not None

    def apply(self, records: Mapping[str, Mapping[str, Any]], deleted: Iterable[str]) -> None:
        """In one transaction. A record that is as it was costs no indexing."""
        with self._connect(create=True) as database, database:
            database.execute("BEGIN IMMEDIATE")
            for id in deleted:
                _delete(database, id)
            for id, record in records.items():
                _upsert(database, id, record)

    def search(self, query: str, limit: int) -> list[Hit]:
        """The best pages that have every word of `query`, which may be any text."""
        if not self.path.is_file():
            raise UsageError(f'{self.path.parents[1]} has no index. Add "index" to the job\'s `writers`, and crawl.')
        with self._connect(create=False) as database:
            database.execute("BEGIN")
            if not _format(database) or not (expression := match_expression(query)):
                return []
            costs = dict(_best_of_pages(database, expression, limit))
            rows = database.execute(_SHOWN, (expression, json.dumps(list(costs))))
            shown = {number: texts for number, *texts in rows}
            return [_hit(database, number, cost, shown[number]) for number, cost in costs.items()]

    @contextmanager
    def _connect(self, *, create: bool) -> Iterator[sqlite3.Connection]:
        try:
            if create:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            # A rollback journal and no write-ahead log, so that the index is one file that reads on any disk.
            with closing(sqlite3.connect(self.path, timeout=10, isolation_level=None)) as database:
                if (found := _format(database)) > FORMAT:
                    raise StoreError(
                        f"{self.path} has format {found}, and this release reads up to {FORMAT}. Upgrade it."
                    )
                if create and not found:
                    database.executescript(_SCHEMA)
                yield database
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "")
            is_damaged = code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
            hint = " Delete the file, and crawl with --new-run --full." if is_damaged else ""
            kind = StoreUnavailableError if code.startswith(("SQLITE_BUSY", "SQLITE_READONLY_DBMOVED")) else StoreError
            raise kind(f"Cannot use {self.path}: {error}.{hint}") from error


def match_expression(query: str) -> str:
    """Every word, and every phrase in quotes, as an FTS5 string, so that nothing in a query is syntax."""
    terms: dict[str, None] = {}
    for phrase, word in _TERM.findall(query):
        if any(character.isalnum() for character in phrase or word):
            terms[f'"{_indexable(phrase or word)}"' + "*" * word.endswith("*")] = None
    if len(terms) > MAX_WORDS or len(query) > 20 * MAX_WORDS:
        raise UsageError(f"A query may have {MAX_WORDS} words and {20 * MAX_WORDS} characters at most.")
    return " ".join(terms)


def _indexable(text: str) -> str:
    """Where a script has no spaces, each character becomes a word, and so a query becomes a phrase."""
    text = _UNSTORABLE.sub(" ", text)
    if text.isascii():
        return text
    text = _VARIANTS.sub(lambda variants: unicodedata.normalize("NFKC", variants[0]), text)
    return _UNSPACED.sub(f"{_BREAK}\\g<0>{_BREAK}", unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))


def _without_markup(text: str, depth: int = 0) -> str:
    """Markdown as a reader sees it. The text may be plain, so a star or a backtick goes only as one of a pair."""

    def shown(found: re.Match[str]) -> str:
        if inner := found["words"] or found["stressed"]:
            return _without_markup(inner, depth + 1) if depth < _MAX_NESTING else inner
        return found["block"] or found["escaped"] or found["code"] or ""

    return _MARKUP.sub(shown, text) if any(mark in text for mark in "\\`*[#>") else text


def _format(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _delete(database: sqlite3.Connection, id: str) -> None:
    if row := database.execute("SELECT number FROM records WHERE id = ?", (id,)).fetchone():
        database.execute("DELETE FROM words WHERE rowid = ?", row)
        database.execute("DELETE FROM records WHERE number = ?", row)


def _upsert(database: sqlite3.Connection, id: str, record: Mapping[str, Any]) -> None:
    url, anchor, title, text = (str(record.get(name) or "") for name in ("url", "anchor", "title", "text"))
    path = record.get("headings")
    headings = "\n".join(" ".join(str(each).split()) for each in path) if isinstance(path, list) else ""
    digest = hashlib.blake2b(json.dumps([url, anchor, title, headings, text]).encode(), digest_size=16).digest()
    if database.execute("SELECT 1 FROM records WHERE id = ? AND digest = ?", (id, digest)).fetchone():
        return
    _delete(database, id)
    number = database.execute("INSERT INTO records VALUES (NULL, ?, ?, ?, ?)", (id, url, anchor, digest)).lastrowid
    columns = map(_indexable, (title, headings, _without_markup(text)))
    database.execute("INSERT INTO words (rowid, title, headings, text) VALUES (?, ?, ?, ?)", (number, *columns))


def _best_of_pages(database: sqlite3.Connection, expression: str, limit: int) -> list[tuple[int, float]]:
    """A page may have many chunks among the best, so more are ranked than are shown."""
    wanted = 200 * limit
    while True:
        best: dict[str, tuple[int, float]] = {}
        rows = database.execute(_RANKED, (expression, wanted)).fetchall()
        for number, cost in rows:
            (url,) = database.execute("SELECT url FROM records WHERE number = ?", (number,)).fetchone()
            best.setdefault(url, (number, cost))
            if len(best) == limit:
                break
        if len(best) == limit or len(rows) < wanted:
            return list(best.values())
        wanted *= 50


def _hit(database: sqlite3.Connection, number: int, cost: float, shown: list[str]) -> Hit:
    id, url, anchor = database.execute("SELECT id, url, anchor FROM records WHERE number = ?", (number,)).fetchone()
    title, headings, snippet = (text.replace(_BREAK, "") for text in shown)
    return Hit(url, title or None, headings.splitlines(), anchor or None, " ".join(snippet.split()), -cost, id)
