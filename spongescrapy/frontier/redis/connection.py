"""One connection to Redis, whose faults are `StoreError`s that name their cause."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from redis import exceptions
from redis.crc import key_slot

from spongescrapy.errors import StoreError, StoreUnavailableError
from spongescrapy.frontier.redis.options import PASSWORD_VARIABLE, URL_VARIABLE, RedisOptions, client_for
from spongescrapy.frontier.redis.scripts import Script

_OLDEST_REDIS = 7
_PASSING_REFUSALS = ("BUSY", "LOADING", "MASTERDOWN", "NOREPLICAS", "READONLY")
_REDIRECTIONS = ("ASK ", "CLUSTERDOWN", "MOVED ", "TRYAGAIN")
_REDIRECTION_ERRORS = (exceptions.AskError, exceptions.ClusterDownError, exceptions.TryAgainError)


class LoadingError(StoreUnavailableError):
    """Redis is reading its data from disk, or a cluster is moving it."""


class ScriptRefusalError(StoreError):
    """A script declined the call. Its text is the script's reason."""


class RedisConnection:
    """One connection to the Redis that holds `key`, which sends each command once.

    A pooled client would send it again, or reconnect to a Redis that has lost writes.
    """

    def __init__(self, options: RedisOptions, key: str, nodes: Sequence[tuple[str, int]] = ()) -> None:
        self.nodes = list(nodes)
        """A cluster's nodes, as last heard of. Any of them can say which one has the key. Empty for one server."""
        self._slot = key_slot(key.encode())
        self.title = f"Redis at {options.address}"
        try:
            self._client = client_for(options)
            self._connection: Any = self._client.connection_pool.make_connection()
        except (ValueError, TypeError, ImportError, AttributeError, exceptions.RedisError) as error:
            # The parser's own words may quote a part of the password.
            cause = "Its URL does not parse: percent-encode a password's / ? # and @" if _blames_url(error) else error
            raise StoreError(f"Cannot use {self.title}. {cause}.") from None
        self._server_id: str | None = None
        self.has_append_only_file = True
        """As of the last connection. A server that does not say is taken to have one."""

    def run(self, script: Script, keys: Sequence[str], *args: str | bytes) -> Any:
        try:
            return self.send("EVALSHA", script.sha, len(keys), *keys, *args)
        except exceptions.NoScriptError:
            return self.send("EVAL", script.source, len(keys), *keys, *args)

    def send(self, *command: str | bytes | int) -> Any:
        with self._connected():
            return self._exchange(*command)

    def server_id(self) -> str:
        """Differs after a restart or a failover."""
        with self._connected():
            return self._server_id or ""

    def close(self) -> None:
        self._connection.disconnect()
        self._server_id = None

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if not self._is_connected():
                self._connect()
            yield
        except exceptions.NoScriptError:
            raise
        except (exceptions.RedisError, OSError) as error:
            fault = self._explain(error)
            if isinstance(fault, StoreUnavailableError):
                self.close()
            raise fault from error

    def _is_connected(self) -> bool:
        try:
            return self._server_id is not None and not self._connection.can_read()
        except (exceptions.RedisError, OSError):
            return False

    def _connect(self) -> None:
        earlier = self._server_id
        self.close()
        info = self._greet_any_node() if self.nodes else self._greet()
        if info.get("cluster_enabled") == "1" and (owner := self._find_owner()):
            info = self._greet(owner)
        self._check_fitness(info)
        self.has_append_only_file = info.get("aof_enabled") != "0"
        self._server_id = info.get("run_id", "")
        if earlier not in (None, self._server_id):
            # Its last writes may be lost, so the caller must not build on what it believes to be committed.
            raise StoreUnavailableError(f"{self.title} was restarted or replaced.")

    def _greet(self, node: tuple[str, int] | None = None) -> dict[str, str]:
        """Connects, and gives the server's INFO."""
        self._connection.disconnect()
        if node is not None:
            self._connection.host, self._connection.port = node
        self._connection.connect()
        lines = self._exchange("INFO").decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def _greet_any_node(self) -> dict[str, str]:
        """Each call begins with another, as a node that is cut off from the rest has old news."""
        self.nodes.append(self.nodes.pop(0))
        for node in self.nodes[:-1]:
            with suppress(exceptions.ConnectionError, exceptions.TimeoutError):
                return self._greet(node)
        return self._greet(self.nodes[-1])

    def _find_owner(self) -> tuple[str, int] | None:
        """The primary of the key's slot, unless that is the node at hand. Notes the cluster's nodes."""
        here, own_id = getattr(self._connection, "host", "localhost"), self._exchange("CLUSTER", "MYID")
        owner = None
        for first, last, *members in self._exchange("CLUSTER", "SLOTS"):
            # A node that does not know its own address leaves it empty.
            nodes = [(host.decode() if host else here, port) for host, port, *_ in members]
            self.nodes += [node for node in nodes if node not in self.nodes]
            if first <= self._slot <= last and members[0][2] != own_id:
                owner = nodes[0]
        return owner

    def _exchange(self, *command: str | bytes | int) -> Any:
        self._connection.send_command(*command, check_health=False)
        return self._connection.read_response(disable_decoding=True)

    def _check_fitness(self, info: dict[str, str]) -> None:
        version, policy = info.get("redis_version", str(_OLDEST_REDIS)), info.get("maxmemory_policy", "")
        if int(version.partition(".")[0]) < _OLDEST_REDIS:
            raise StoreError(f"{self.title} has version {version}. A crawl needs {_OLDEST_REDIS}.0 or later.")
        if policy.startswith("allkeys"):
            raise StoreError(
                f"{self.title} has the maxmemory-policy {policy}, so it may evict the crawl's keys. "
                "Set maxmemory-policy to noeviction."
            )

    def _explain(self, error: Exception) -> StoreError:
        text = str(error).partition(" script: ")[0].rstrip(".")
        if text.startswith("SPONGE "):
            return ScriptRefusalError(text.removeprefix("SPONGE "))
        if isinstance(error, exceptions.AuthenticationError) or "AuthenticationError" in text:
            return StoreError(
                f"{self.title} refused the authentication: the password is wrong or missing. A crawl directory stores "
                f"none, so give it in the URL, or set {URL_VARIABLE} or {PASSWORD_VARIABLE}."
            )
        if isinstance(error, exceptions.OutOfMemoryError):
            return StoreError(
                f"{self.title} is full: its memory has reached maxmemory. Raise that, then run the same command again."
            )
        if text.startswith("MISCONF"):
            return StoreError(f"{self.title} takes no writes, since it cannot save to its disk: {text}.")
        if isinstance(error, exceptions.BusyLoadingError):
            return LoadingError(f"{self.title} is still loading its data.")
        if isinstance(error, _REDIRECTION_ERRORS) or text.startswith(_REDIRECTIONS):
            return LoadingError(f"{self.title} is a cluster in which the job's slot is moving or has no primary.")
        if isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError) or text.startswith(
            _PASSING_REFUSALS
        ):
            return StoreUnavailableError(f"{self.title} takes no writes just now: {text}.")
        if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError | OSError):
            return StoreUnavailableError(f"Cannot reach {self.title}: {text}.")
        return StoreError(f"{self.title} refused a command: {text}.")


def _blames_url(error: Exception) -> bool:
    return isinstance(error, ValueError) and not str(error).startswith("Sentinel")
