"""The tables. A URL of the run is in exactly one of `queue`, `leases` and `visits`."""

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"Spng")

_TASK = "key TEXT PRIMARY KEY, host TEXT, place INT, arrival INT, traits INT, url TEXT, hops TEXT, via TEXT, rare TEXT"

STATEMENTS = (
    "CREATE TABLE ledger (id INTEGER PRIMARY KEY, json TEXT)",
    f"CREATE TABLE queue ({_TASK}) WITHOUT ROWID",
    "CREATE INDEX queue_order ON queue (host, place, arrival)",
    f"CREATE TABLE leases ({_TASK}, token TEXT, later TEXT) WITHOUT ROWID",
    f"CREATE TABLE visits ({_TASK}, verdict TEXT, result TEXT) WITHOUT ROWID",
    "CREATE TABLE retries (key TEXT PRIMARY KEY, due REAL) WITHOUT ROWID",
    "CREATE INDEX retries_order ON retries (due)",
    "CREATE TABLE replays (key TEXT PRIMARY KEY, visit TEXT) WITHOUT ROWID",
    # `stage` says what a host has to offer, so that a lease never looks at a host that has nothing for it.
    """CREATE TABLE hosts (
        name TEXT PRIMARY KEY,
        ready_free INT, ready_limited INT, waiting_free INT, waiting_limited INT, leased_free INT, leased_limited INT,
        pages INT, due REAL, turn INT, held_until REAL, capacity INT, holders TEXT, vacant INT, at_limit INT,
        size INT AS (ready_free + ready_limited + waiting_free + waiting_limited + leased_free + leased_limited),
        stage INT AS (
            CASE WHEN ready_free THEN 0 WHEN at_limit THEN NULL
            WHEN ready_limited THEN 1 WHEN waiting_limited THEN 2 END
        )
    ) WITHOUT ROWID""",
    "CREATE INDEX hosts_order ON hosts (stage, due, turn) WHERE stage IS NOT NULL",
    "CREATE INDEX hosts_size ON hosts (size DESC) WHERE size > 0",
    "CREATE INDEX hosts_held ON hosts (name) WHERE holders != ''",
    "CREATE TABLE memos (host TEXT PRIMARY KEY, json TEXT)",
    "CREATE TABLE log (number INTEGER PRIMARY KEY, data BLOB)",
    "CREATE TABLE history (key TEXT PRIMARY KEY, run INT, live INT, data BLOB)",
    "CREATE TABLE notes (space TEXT, key TEXT, json TEXT, PRIMARY KEY (space, key))",
)
"""Format 1."""

UPGRADES: dict[int, tuple[str, ...]] = {
    2: (
        "CREATE TABLE due (key TEXT PRIMARY KEY, part INT, at REAL) WITHOUT ROWID",
        "CREATE INDEX due_order ON due (part, at)",
    )
}
"""What makes each later format of the one before. Format 2 also adds payloads to tasks, and fields to the history."""
