import random
import subprocess

import pytest

from spongescrapy.formats.cdxj_keys import index_key
from spongescrapy.web.urls import normalize
from tests.support.programs import need
from tests.support.project import ROOT

HOSTS = [
    "port.example",
    "WWW.Port.example",
    "www3.a.b.",
    "www.www.a",
    "127.0.0.1",
    "[::1]",
    "a..b",
    "b\xfc.example",
    "a_b",
]
PIECES = [
    *[
        "a",
        "B",
        "/",
        "/",
        "//",
        ".",
        "..",
        "%2e",
        "%2F",
        "%25",
        "%2541",
        "%",
        " ",
        "\xe9",
        "%C3%A9",
        "%ff",
        "%23",
        "%3F",
    ],
    *["?", "?", "&", "&", "=", "a=1", "a-=1", "%26", "+", ";", "~", "|", "\\", "x.ASPX", "cfid=1&cftoken=2", "%0A"],
    *[f"{name}={'A1' * 16}" for name in ("JSESSIONID", "phpsessid", "sid")],
    *[f"ASPSESSIONID{'Q' * 8}={'Z' * 24}", f"/({'a1' * 12})/", f"/(S({'a1' * 12})F({'b' * 24}))/"],
]


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.port.example/A/?b=2&a=1", "example,port)/a?a=1&b=2"),
        ("http://127.0.0.1:81/", "1,0,0,127:81)/"),
        (f"http://port.example/%7Ea//b%20c?sid={'7' * 32}", "example,port)/~a/b%20c"),
    ],
)
def test_known_keys(url, key):
    assert index_key(url) == key


def test_keys_equal_those_of_the_surt_package():
    python = need("wayback", ROOT / ".venv-replay/bin").removesuffix("wayback") + "python"
    chance = random.Random(6)

    def typed():
        origin = f"{chance.choice(['http', 'https'])}://{chance.choice(HOSTS)}{chance.choice(['', '', ':80', ':8443'])}"
        return f"{origin}/{''.join(chance.choices(PIECES, k=chance.randrange(9)))}"

    urls = [normalize(typed()) for _ in range(5000)]
    script = "import sys, surt\nfor url in sys.stdin.read().split(): print(surt.surt(url))"
    done = subprocess.run([python, "-c", script], input="\n".join(urls), capture_output=True, text=True, check=True)
    assert [(url, index_key(url)) for url in urls] == list(zip(urls, done.stdout.split(), strict=True))
