"""How the history and the log are compressed, since Redis keeps them in memory.

A row of the history is compressed with its fields' names as a dictionary. A page's entry in the log mostly repeats its
row, so that row is its dictionary, or base. `lua/history.lua` keeps a base for as long as its entry is in the log.
A stored value starts with a byte that says what it is. The dictionaries are part of the format, and must never change.
"""

import re
import sys
from collections.abc import Sequence

from spongescrapy.errors import StoreError
from spongescrapy.frontier.history import deflate, inflate
from spongescrapy.frontier.model import HistoryRow

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PLAIN, _COMPRESSED = b" ", b"z"
_MAGIC = b"\x28\xb5\x2f\xfd"
_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 5,
    zstd.CompressionParameter.checksum_flag: 1,
}
_URL = re.compile(rb'"url":"[^"]*')
_ROW = re.compile(rb"(\d+) ([01])(?:@\d+:\d+)?")

_ROW_WORDS = (
    b'application/pdf"image/jpeg"text/plain","yields":{"text":true,"fields":true},"capture":{"url":"https://","date":"'
    b'","digest":"sha1:","record_id":"<urn:uuid:>"},"description":"","language":"en","text":"","title":null,'
    b"Mon, Tue, Wed, Thu, Fri, Sat, Sun, Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec 20.html.css.js.png.jpg/index"
    b'","etag":null,"last_modified":null,"digest":"sha1:{"key":"","url":"https://www.","url":"http://","run":1,'
    b'"live":true,"kind":2,"flags":0,"depth":2,"hops":"LL","via":"http","version":{"fetched_at":"20Z","status":200,'
    b'"media_type":"text/html","etag":"\\"\\"","last_modified":" GMT","digest":"sha1:","content_digest":"2:",'
    b'"fingerprint":"","text_size":,"is_listing":false,"nofollow":false,"links":["http.html","http.html"],"assets":[],'
    b'"sitemaps":[],"fragment_links":[],"fragment_names":null,"audit":null,'
    b'"records":[{"id":"","type":"page","url":"http",'
    b'"status":200,"content_type":"text/html","title":"","noindex":false,"depth":2,"via":"http","digest":"sha1:",'
    b'"links":["http"],"assets":[]}],"yields":{},"shared_ids":[],"title":"","sample":"","kept":null,"release":"1.0.0",'
    b'"noindex":false,"canonical":null,"replay":null,"guesses":[],"referrer_policy":""},'
    b'"ids":[""],"capture":null,"held":null,"held_in":0,'
    b'"held_capture":null,"since":1,"shared_ids":[],"doubted":0,"suspicion":null,"is_duplicate":false,"parent":null,'
    b'"checks":null,"doubted_digest":""}'
)
_ENTRY_WORDS = (
    b'"change":"unchanged","change":null}"change":"changed","diff":{"line":"20Z   200      http text/html #001 20'
    b' sha1: - -","records":[{"id":"","type":"page","url":"http","change":"new","run":1,"fetched_at":"20Z",'
    b'"status":200,"content_type":"text/html","title":""],"assets":[]}],"change":{"url":"http","change":"new"}}'
)


def pack_blobs(history: Sequence[HistoryRow], log: Sequence[bytes]) -> tuple[list[bytes], dict[str, int]]:
    """Gives the rows and then the entries as they are stored, and for the key of each base its entry's position."""
    blobs: list[bytes] = []
    rows: dict[bytes, tuple[str, bytes]] = {}
    for row in {row.key: row for row in history}.values():
        text = inflate(row.data)
        stored = _PLAIN + row.data if text is None else _compress(text, _ROW_WORDS + row.key.encode())
        blobs.append(b"%d %d%b" % (row.run, row.live, stored))
        if text is not None and (url := _URL.search(text)):
            rows[url[0]] = row.key, text
    bases = {}
    for position, entry in enumerate(log, 1):
        text, base = inflate(entry), b""
        if text is not None and (url := _URL.search(text)) and url[0] in rows:
            key, base = rows.pop(url[0])
            bases[key] = position
        blobs.append(_PLAIN + entry if text is None else _compress(text, _ENTRY_WORDS + base))
    return blobs, bases


def unpack_row(key: str, value: bytes) -> HistoryRow:
    run, live, stored = _split(value)
    data = stored[1:] if stored[:1] == _PLAIN else deflate(_decompress(stored, _ROW_WORDS + key.encode()))
    return HistoryRow(key, run, live, data)


def unpack_entry(stored: bytes, key: bytes, row: bytes) -> bytes:
    """`key` and `row` are empty for an entry that has no base."""
    if stored[:1] == _PLAIN:
        return stored[1:]
    base = _decompress(_split(row)[2], _ROW_WORDS + key) if row else b""
    return deflate(_decompress(stored, _ENTRY_WORDS + base))


def _split(value: bytes) -> tuple[int, bool, bytes]:
    head = _ROW.match(value)
    if head is None:
        raise StoreError("A row of the history in Redis is damaged. Restore its data.")
    return int(head[1]), head[2] == b"1", value[head.end() :]


def _compress(text: bytes, words: bytes) -> bytes:
    dictionary = zstd.ZstdDict(words, is_raw=True).as_prefix
    return _COMPRESSED + zstd.compress(text, options=_OPTIONS, zstd_dict=dictionary).removeprefix(_MAGIC)


def _decompress(stored: bytes, words: bytes) -> bytes:
    try:
        return zstd.decompress(_MAGIC + stored[1:], zstd.ZstdDict(words, is_raw=True).as_prefix)
    except zstd.ZstdError as error:
        raise StoreError(f"The history or the log in Redis is damaged: {error}. Restore its data.") from error
