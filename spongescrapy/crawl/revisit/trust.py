"""Learns whether a host's dates tell the truth."""

from typing import NamedTuple

MIN_ANNOUNCED = 8
MIN_PRECISION = 0.2
"""The share of later dates behind which there must be a change."""
MAX_MISS_RATE = 0.02
"""The share of the pages with an unmoved date that may turn out changed."""
_ANNOUNCED_MEMORY = 0.98
_UNANNOUNCED_MEMORY = 0.995


class HostTrust(NamedTuple):
    """What checks have shown of one host's dates. Older ones weigh less, so a host that mends is trusted again."""

    announced: float = 0
    """Checks that followed a later date."""
    confirmed: float = 0
    """Those of them that found a change."""
    unannounced: float = 0
    """Checks of pages whose date had not moved."""
    missed: float = 0
    """Those of them that found a change."""
    is_noisy: bool = False
    """Its dates move when nothing changed, so they are ignored."""
    is_silent: bool = False
    """Its pages change while their dates stand still, so a date spares no page."""

    @property
    def is_reliable(self) -> bool:
        return not (self.is_noisy or self.is_silent)

    def after(self, *, announced: bool, changed: bool) -> "HostTrust":
        """A host that has lost trust must do twice as well as the limit to win it back."""
        if announced:
            checks, found = self.announced * _ANNOUNCED_MEMORY + 1, self.confirmed * _ANNOUNCED_MEMORY + changed
            is_noisy = checks >= MIN_ANNOUNCED and found < checks * MIN_PRECISION * (1 + self.is_noisy)
            return self._replace(announced=checks, confirmed=found, is_noisy=is_noisy)
        checks, found = self.unannounced * _UNANNOUNCED_MEMORY + 1, self.missed * _UNANNOUNCED_MEMORY + changed
        # One miss proves nothing: the page may have changed after its sitemap was read.
        is_silent = found * (1 + self.is_silent) > max(1.2, checks * MAX_MISS_RATE)
        return self._replace(unannounced=checks, missed=found, is_silent=is_silent)
