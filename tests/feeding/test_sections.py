import re

import pytest

from spongescrapy.errors import UsageError
from spongescrapy.queries.queue import Selection, first_match

SITE = "https://port.example"
CAFE = [f"{SITE}/caf%C3%A9/menu", f"{SITE}/fr/caf%c3%a9/"]
API = [f"{SITE}/api", f"{SITE}/api/v1", "http://port.example/api?q=1"]
OTHER_PORT, BOOKS = "http://port.example:8080/api", "https://xn--bcher-kva.example/"
SEARCHES = [f"{SITE}/find?page=2&q=1", f"{SITE}/find?q=10", f"{SITE}/find?faq=1", f"{SITE}/find?w=a+b&to=%2Fapi"]
ODD = [f"{SITE}/~ann/a%20(1).pdf", f"{SITE}/%7Eann/", f"{SITE}/apiary"]
ON_THE_HOST = [*CAFE, *API, OTHER_PORT, *SEARCHES, *ODD]
URLS = [*ON_THE_HOST, BOOKS, "https://port.example.net/", "https://www.port.example/"]


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        (f"{SITE}/api", API),
        (" <PORT.example/api#top> ", API),
        (f"{SITE}/api/", API[1:2]),
        (f"{SITE}/api*", [*API, ODD[2]]),
        ("port.example", ON_THE_HOST),
        ("port.example:8080", [OTHER_PORT]),
        ("port.example:443/api/", API[1:2]),
        ("Bücher.example", [BOOKS]),
        ("/café/", CAFE),
        ("/caf%c3%A9/", CAFE),
        ("port.example/café/", CAFE[:1]),
        ("/api", [*API, OTHER_PORT]),
        ("?q=1", [API[2], SEARCHES[0]]),
        ("?q", [API[2], *SEARCHES[:2]]),
        (f"{SITE}/find?q=1", SEARCHES[:1]),
        ("w=a b", SEARCHES[3:]),
        ("?to=/api", SEARCHES[3:]),
        ("/~ann/", ODD[:2]),
        ("a (1).pdf", ODD[:1]),
        ("*.pdf", ODD[:1]),
        ("/a.i", []),
    ],
)
def test_what_is_pasted_chooses_the_same_urls_in_the_queue_and_in_exclude(text, chosen):
    selection = Selection("", "", text)
    assert [url for url in URLS if selection.matches(url)] == chosen
    assert [url for url in URLS if re.search(selection.pattern, url)] == chosen


@pytest.mark.parametrize("text", [" ", "/", "*", "?", "#top", "/a\n/b", "http://port.example:99999/"])
def test_text_that_names_no_section_is_refused(text):
    with pytest.raises(UsageError):
        Selection("", "", text)


@pytest.mark.parametrize("text", [f"{SITE}/api/", "port.example/api", "port.example?q=1", "/api/", "?q=1"])
def test_a_host_is_no_section(text):
    with pytest.raises(UsageError, match="`section`"):
        Selection(text, "")


def test_a_host_may_come_as_its_url():
    assert list(filter(Selection(f"{SITE}/", "").matches, URLS)) == ON_THE_HOST


def test_a_pattern_that_needs_backtracking_is_passed_over():
    assert first_match(["(?=api)", "/x", "/api"], API[0]) == "/api"
