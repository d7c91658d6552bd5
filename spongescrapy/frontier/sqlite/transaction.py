"""The changes to a run that take one transaction each, but for `lease`."""

from spongescrapy.frontier.contract import RUN_SPACE
from spongescrapy.frontier.model import Added, Batch, Flag, Notes, Outcome, Release, Run
from spongescrapy.frontier.sqlite import header as headers
from spongescrapy.frontier.sqlite.database import Database, to_json
from spongescrapy.frontier.sqlite.entries import FLAG_SHIFT, STATE_SHIFT
from spongescrapy.frontier.sqlite.header import QueueState
from spongescrapy.frontier.sqlite.hosts import HostTable
from spongescrapy.frontier.sqlite.transitions import UrlTransitions
from spongescrapy.frontier.sqlite.urls import UrlTable

_IS_FED = f"traits & {Flag.FED << FLAG_SHIFT}"
_STATE_COLUMNS = ("ready_free", "ready_limited", "waiting_free", "waiting_limited")


class Transaction:
    """The rows that one transaction reads and changes."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._changes_before = database.changes
        self._loaded = headers.load(database)
        self.header = self._loaded.header
        self.hosts = HostTable(database, self.header)
        self.urls = UrlTable(database, self.header, self.hosts)
        self.transitions = UrlTransitions(database, self.urls)

    def flush(self) -> None:
        """Writes the URLs and hosts, so that a query sees them."""
        self.urls.flush()
        self.hosts.flush()

    def save(self) -> None:
        self.flush()
        headers.save(self.database, self._loaded, force=self.database.changes != self._changes_before)

    def commit(self, token: str | None, batch: Batch) -> Added:
        header, database = self.header, self.database
        if token is not None or batch.outcomes or batch.releases:
            header.hear_from(token or "")
        if _needs_a_run(batch):
            header.require_run()
        self._finish(token or "", batch.outcomes)
        added = self._admit(batch)
        database.put("history", [(row.key, row.run, int(row.live), row.data) for row in batch.history])
        database.among("DELETE FROM history WHERE key IN", batch.forgotten)
        database.put("due", [(key, int(entry.group), entry.at) for key, entry in batch.due.items() if entry])
        database.among("DELETE FROM due WHERE key IN", [key for key, entry in batch.due.items() if entry is None])
        database.put("log", list(enumerate(batch.log, header.written + 1)))
        header.written += len(batch.log)
        for name, amount in batch.counters.items():
            header.counters[name] = header.counters.get(name, 0) + amount
        self.write_notes(batch.notes)
        self.hosts.load([*batch.holds, *(release.host for release in batch.releases)])
        for name, seconds in batch.holds.items():
            host = self.hosts[name]
            host.held_until = max(host.held_until, header.now + seconds)
            host.due = max(host.due, host.held_until)
        for release in batch.releases:
            self._release(token or "", release)
        return added

    def write_notes(self, notes: Notes) -> None:
        for space, values in notes.items():
            deleted = [key for key, value in values.items() if value is None]
            self.database.among("DELETE FROM notes WHERE space = ? AND key IN", deleted, space)
            self.database.put("notes", [(space, key, to_json(new)) for key, new in values.items() if new is not None])

    def evict(self, token: str) -> None:
        header = self.header
        for entry in self.urls.select("leases", "WHERE token = ?", token):
            self.transitions.put_back(entry)
        for host in self.hosts.select("INDEXED BY hosts_held WHERE holders != '' AND instr(holders, ?)", token):
            host.let_go(token, header.now + host.holders[token][1])
        del header.workers[token]
        if header.coordinator == token:
            header.coordinator = None
        self.flush()

    def open_run(self, run: Run, keep_queue: bool) -> bool:
        header, execute = self.header, self.database.execute
        if run.number != header.number + 1:
            return False
        for token in list(header.workers):
            self.evict(token)
        execute(
            f"UPDATE queue SET traits = traits & ~{Flag.REPLAY << FLAG_SHIFT} WHERE key IN (SELECT key FROM replays)"
        )
        for table in ("visits", "replays", "log", "memos"):
            execute(f"DELETE FROM {table}")
        execute(f"DELETE FROM notes WHERE space GLOB '{RUN_SPACE}*'")
        if not keep_queue:
            self._keep_only_fed()
        execute("DELETE FROM hosts WHERE size = 0 AND due <= ?", (header.now,))
        self.hosts.renew()
        header.number, header.ended, header.details = run.number, run.ended, run.details
        header.counters, header.shares, header.pages, header.written = {}, {}, 0, 0
        return True

    def _finish(self, token: str, outcomes: list[Outcome]) -> None:
        header = self.header
        self.urls.load([outcome.visit.task.key for outcome in outcomes], ["leases"])
        self.hosts.load(outcome.visit.task.host for outcome in outcomes)
        for outcome in outcomes:
            entry = self.urls.known.get(outcome.visit.task.key)
            if entry is None or entry.token != token:
                continue
            self.transitions.finish(entry, outcome)
            if outcome.is_page:
                worker = header.workers[token]
                worker.pages += 1
                header.shares[worker.name] = header.shares.get(worker.name, 0) + 1
                header.pages += 1
                header.spent += 1
                self.hosts[entry.task.host].pages += 1

    def _admit(self, batch: Batch) -> Added:
        offered = [*batch.found, *batch.forced, *batch.marked]
        self.urls.load([task.key for task in offered] + [visit.task.key for visit in batch.refused])
        self.hosts.load({task.host: None for tasks in (batch.found, batch.forced) for task in tasks})
        if len(offered) == len(batch.found) and not batch.refused and self.urls.queue_if_all_new(offered):
            return Added(len(offered), 0)
        find, replay = self.transitions.find, batch.replay
        new = sum([find(task, False, replay) for task in batch.found])
        new += sum([find(task, True, replay) for task in batch.forced])
        new += sum(map(self.transitions.mark, batch.marked))
        for visit in batch.refused:
            self.transitions.refuse(visit)
        return Added(new, len(offered) - new)

    def _release(self, token: str, release: Release) -> None:
        host = self.hosts[release.host]
        if token in host.holders:
            host.let_go(token, self.header.now + release.due_in)
            self.database.put("memos", [(host.name, to_json(release.memo))])

    def _keep_only_fed(self) -> None:
        """Emptying a table is far quicker than deleting its rows, so the smaller part is the one that is moved."""
        header, database, execute = self.header, self.database, self.database.execute
        queued = sum(header.lanes)
        fed = database.value(f"SELECT count(*) FROM queue NOT INDEXED WHERE {_IS_FED}")
        if fed == queued:
            return
        if fed > queued / 2:
            execute(f"DELETE FROM queue WHERE NOT {_IS_FED}")
        else:
            execute(f"CREATE TABLE kept AS SELECT * FROM queue WHERE {_IS_FED if fed else 0}")
            execute("DELETE FROM queue")
            execute("INSERT INTO queue SELECT * FROM kept")
            execute("DROP TABLE kept")
        execute("DELETE FROM retries WHERE NOT EXISTS (SELECT 1 FROM queue WHERE queue.key = retries.key)")
        execute(
            "DELETE FROM hosts WHERE due <= ? AND NOT EXISTS (SELECT 1 FROM queue WHERE host = name)", (header.now,)
        )
        counts = ", ".join(
            f"{column} = (SELECT count(*) FROM queue WHERE host = name"
            f" AND place >= {state << STATE_SHIFT} AND place < {state + 1 << STATE_SHIFT})"
            for state, column in enumerate(_STATE_COLUMNS)
        )
        execute(f"UPDATE hosts SET {counts} WHERE size > 0")
        sums = ", ".join(f"coalesce(sum({column}), 0)" for column in _STATE_COLUMNS)
        header.hosts, *header.lanes[: QueueState.LEASED] = database.rows(
            f"SELECT count(*), {sums} FROM hosts WHERE size"
        )[0]


def _needs_a_run(batch: Batch) -> bool:
    parts = (batch.found, batch.forced, batch.marked, batch.refused, batch.log, batch.counters, batch.holds)
    return any(parts) or any(space.startswith(RUN_SPACE) for space in batch.notes)
