"""Mail addresses that Cloudflare scrambles, with a new key in every answer, for a script to restore."""

import html
import re

_LINK = re.compile(rb"""(?<=[="'])(?:(?:https?:)?//[\w.:-]{1,260}+)?/cdn-cgi/l/email-protection#([0-9a-fA-F]++)""")
_MASK = re.compile(rb"""<(\w++)\s(?>[^<>]*?\bdata-cfemail=)["']?([0-9a-fA-F]++)[^<>]*+>[^<]*+</\1>""")


def has_masks(markup: bytes) -> bool:
    return b"data-cfemail" in markup or b"/cdn-cgi/l/email-protection#" in markup


def unmasked(markup: bytes) -> bytes:
    """The page as the site wrote it, with its addresses and `mailto:` links. `markup` is UTF-8."""
    markup = _MASK.sub(lambda mask: _restored(mask[2]) or mask[0], markup)
    return _LINK.sub(lambda link: b"mailto:" + _restored(link[1]).replace(b" ", b"%20"), markup)


def _restored(digits: bytes) -> bytes:
    """The first byte is the key, and each other byte is XORed with it."""
    scrambled = bytes.fromhex(digits[: len(digits) // 2 * 2].decode())
    address = bytes(byte ^ scrambled[0] for byte in scrambled[1:]).decode(errors="replace")
    return html.escape(html.unescape(address)).encode()
