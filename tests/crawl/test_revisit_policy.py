"""Rates, due times and trust, with no store and a made-up clock."""

import random
import runpy
from collections import Counter

import pytest

from spongescrapy.crawl.revisit.policy import DAY, Evidence, Hint, Reason, RevisitPolicy, checks_after
from spongescrapy.crawl.revisit.rates import ChangeCounts, sections_of
from spongescrapy.crawl.revisit.trust import HostTrust
from spongescrapy.frontier.history import Checks
from spongescrapy.job.schema import Revisit
from tests.job.support import build, mistakes
from tests.support.project import ROOT

URL, MONTHLY = "http://site.test/page", 1 / (30 * DAY)


@pytest.mark.parametrize("days", [0.7, 3, 40])
def test_the_estimate_allows_for_changes_that_no_check_saw(days):
    rng, counts = random.Random(1), ChangeCounts()
    for _ in range(20_000):
        counts = counts.after(DAY, rng.expovariate(1 / days) < 1, memory=1)
    assert 1 / counts.rate(MONTHLY) / DAY == pytest.approx(days, rel=0.1)


def test_a_page_that_wakes_up_is_soon_due_daily():
    policy, checks, waits = RevisitPolicy(Revisit()), Checks(0), []
    for changed in [False] * 40 + [True] * 15:
        at = policy.due(Evidence(URL, checks, MONTHLY)).at
        waits.append((at - checks.at) / DAY)
        checks = checks_after(checks, at, changed=changed)
    assert waits[39] > 7
    assert waits[-1] < 1.5


def test_due_times_keep_within_the_bounds_whatever_the_history():
    rng = random.Random(2)
    for _ in range(300):
        least, most = sorted(rng.choice([0, 1, 60, DAY, 400 * DAY]) for _ in range(2))
        policy, checks = RevisitPolicy(Revisit(min_interval=least, max_interval=most)), Checks(1e9)
        for _ in range(10):
            hint = rng.choice([Hint(), Hint("sitemap", 5), Hint("sitemap", int(checks.at // DAY * DAY))])
            due = policy.due(Evidence(URL, checks, 10 ** rng.uniform(-9, 0), hint))
            assert least - 1e-3 <= due.at - checks.at <= most + 1e-3
            later = checks.at + rng.choice([-5, 0, 1, DAY, 1e8])
            checks = checks_after(checks, later, changed=rng.random() < 0.5, new_links=rng.choice([0, 0, 900]))


def test_the_pages_of_one_crawl_fall_due_on_many_days():
    policy, hint = RevisitPolicy(Revisit()), Hint("sitemap", 5)
    days = Counter(policy.due(Evidence(f"{URL}{n}", Checks(0), MONTHLY, hint)).at // DAY for n in range(5000))
    assert max(days.values()) < 0.06 * 5000


def test_the_first_rule_holds_and_only_a_given_max_interval_cuts_it_short():
    rules = [{"urls": "page", "interval": 90 * DAY}, {"urls": ".", "interval": 0}]
    page = Evidence(URL, Checks(0), MONTHLY)
    assert RevisitPolicy(Revisit(rules=rules)).due(page)[:2] == (90 * DAY, Reason.RULE)
    assert RevisitPolicy(Revisit(rules=rules, max_interval=DAY)).due(page)[:2] == (DAY, Reason.MAX_INTERVAL)


def test_trust_is_lost_by_misleading_and_won_back():
    trust = HostTrust().after(announced=False, changed=True)
    assert trust.is_reliable
    trust = trust.after(announced=False, changed=True)
    assert trust.is_silent
    for _ in range(200):
        trust = trust.after(announced=False, changed=False).after(announced=True, changed=False)
    assert (trust.is_silent, trust.is_noisy) == (False, True)
    for _ in range(40):
        trust = trust.after(announced=True, changed=True)
    assert trust.is_reliable


def test_a_section_is_a_top_folder():
    paths = ("/", "/about", "/about/", "/about?a=/b/c", "/news/1", "/news/2020/1")
    assert [sections_of(f"http://a.test{path}")[1] for path in paths] == ["a.test/"] * 4 + ["a.test/news"] * 2


def test_the_policy_beats_a_fixed_step_on_a_budget():
    simulation = runpy.run_path(str(ROOT / "benchmarks/freshness.py"))
    ours, step = (simulation["simulate"](simulation[name], "four speeds", 600)[0] for name in ("Ours", "FixedStep"))
    assert ours < 0.017 < step


@pytest.mark.parametrize(
    ("revisit", "key", "words"),
    [
        ("adaptiv", "", '"always", "adaptive" or an object'),
        ({"min_interval": 9, "max_interval": 3}, "", "min_interval is longer"),
        ({"budgett": 5}, ".budgett", 'Did you mean "budget"?'),
        ({"budget": -1}, ".budget", "at least 0"),
        ({"rules": [{"urls": ["("], "interval": 0}]}, ".rules.0.urls.0", "regular expression"),
        ({"rules": [{"urls": ["a"]}]}, ".rules.0.interval", "is missing"),
    ],
)
def test_a_wrong_option_is_explained(revisit, key, words):
    found = mistakes(build, recrawl={"revisit": revisit})
    assert list(found) == [f"recrawl.revisit{key}"]
    assert words in found[f"recrawl.revisit{key}"]
