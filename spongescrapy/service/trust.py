"""What the operator lets jobs from the API do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import devnull

from spongescrapy.net.restrictions import NO_FILES, PUBLIC_ONLY

TOKEN_VARIABLE = "SPONGE_TOKEN"

# What a crawl needs to find its programs, its certificates and the way out of the network.
_PASSED_ON = frozenset(
    {"PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME"}
    | {"SSL_CERT_FILE", "SSL_CERT_DIR", "XDG_CACHE_HOME", "PLAYWRIGHT_BROWSERS_PATH"}
    | {"SPONGE_WORKER_TIMEOUT", "SPONGE_STRICT_WARNINGS"}
    | {spell(f"{use}_proxy") for use in ("http", "https", "all", "no") for spell in (str.lower, str.upper)}
)
# Libraries would look for the operator's passwords in the home folder.
_NO_PASSWORD_FILES = dict.fromkeys(("NETRC", "PGPASSFILE"), devnull)


@dataclass(frozen=True)
class TrustPolicy:
    """What the operator allows jobs from the API."""

    code: bool = False
    files: bool = False
    private: bool = False
    variables: Sequence[str] = ()

    def readable(self, environment: Mapping[str, str]) -> dict[str, str] | None:
        """What ${NAME} may read. None refuses it altogether."""
        return {name: environment[name] for name in self.variables if name in environment} if self.variables else None

    def environment(self, own: Mapping[str, str]) -> dict[str, str]:
        """For the processes of a job that came over the API."""
        passed = {name: value for name, value in own.items() if name in _PASSED_ON or name in self.variables}
        rights = {PUBLIC_ONLY: self.private, NO_FILES: self.files}
        return _NO_PASSWORD_FILES | passed | {guard: "1" for guard, is_lifted in rights.items() if not is_lifted}
