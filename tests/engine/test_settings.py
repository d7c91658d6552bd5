"""Each of Scrapy's settings holds for the generic spider, or says that it has no effect."""

import pytest
from scrapy.settings import Settings, default_settings

from spongescrapy.engine.components import use_frontier, use_own_downloader
from spongescrapy.engine.scrapy_settings import overrides_from
from spongescrapy.errors import UsageError

READ_BY_SCRAPY = (
    *(
        "ADDONS",
        "ASYNCIO_EVENT_LOOP",
        "BOT_NAME",
        "COMMANDS_MODULE",
        "DEFAULT_DROPITEM_",
        "DEFAULT_ITEM_CLASS",
        "EDITOR",
    ),
    *("DOWNLOAD_HANDLERS", "DOWNLOADER_MIDDLEWARES", "EXTENSIONS", "ITEM_", "SPIDER_", "NEWSPIDER_", "TEMPLATES_DIR"),
    *("LOG_", "STATS", "REQUEST_FINGERPRINTER_", "SCRAPER_SLOT_", "WARN_ON_", "TWISTED_REACTOR", "REACTOR_THREADPOOL_"),
    "FORCE_CRAWLER_PROCESS",
)
"""Its engine, commands and component managers run as they are."""
READ_BY_OPTIONAL_COMPONENTS = ("AWS_", "FEED", "FILES_", "FTP_", "GCS_", "IMAGES_", "MAIL_", "PERIODIC_LOG_", "MEM")
"""Those of feeds, and of pipelines, handlers and extensions that are turned on by a setting, as in any project."""
READ_BY_US = ("DOWNLOAD_BIND_ADDRESS", "DOWNLOAD_WARNSIZE", "DOWNLOADER_STATS", "JOBDIR", "LOGSTATS_INTERVAL")


def another_value(default):
    if isinstance(default, bool):
        return not default
    return default + 1 if isinstance(default, int | float) else {"a": "b"} if isinstance(default, dict) else "other"


@pytest.mark.filterwarnings("ignore::scrapy.exceptions.ScrapyDeprecationWarning")
def test_no_setting_is_ignored_in_silence(caplog):
    silent = set()
    for name in filter(str.isupper, dir(default_settings)):
        caplog.clear()
        try:
            if (
                not overrides_from(Settings({name: another_value(getattr(default_settings, name))}))
                and name not in caplog.text
            ):
                silent.add(name)
        except UsageError as error:
            assert name in str(error)  # noqa: PT017
    unexplained = {
        name
        for name in silent - {"DOWNLOADER"}
        if not name.startswith(READ_BY_SCRAPY + READ_BY_OPTIONAL_COMPONENTS + READ_BY_US)
    }
    # These were turned off, and so ask for what the spider does anyway.
    assert unexplained == {"DNSCACHE_ENABLED", "RANDOMIZE_DOWNLOAD_DELAY", "REMOTE_CONTROL_ENABLED"}


@pytest.mark.parametrize(
    "name", ["HTTPCACHE_ENABLED", "DOWNLOAD_DELAY_JITTER", "DEPTH_PRIORITY", "TELNETCONSOLE_ENABLED"]
)
@pytest.mark.parametrize("value", [False, "0"])
def test_turning_off_what_is_off_is_harmless(name, value, caplog):
    assert overrides_from(Settings({name: value})) == []
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "value"), [("HTTPCACHE_DIR", "cache"), ("DNS_TIMEOUT", 5), ("REDIRECT_ENABLED", True)]
)
def test_a_setting_that_does_no_harm_gets_a_warning(name, value, caplog):
    assert overrides_from(Settings({name: value})) == []
    assert f"{name} has no effect" in caplog.text


def test_a_users_own_component_wins_over_ours():
    settings = Settings({"LOG_FORMATTER": "own.Formatter", "MEMUSAGE_LIMIT_MB": 100})
    use_own_downloader(settings)
    use_frontier(settings, type("Local", (), {"backend": None}))
    assert settings["LOG_FORMATTER"] == "own.Formatter"
    assert [name for name in settings["EXTENSIONS_BASE"] if "Memory" in name or "LogStats" in name] == [
        "scrapy.extensions.memusage.MemoryUsage"
    ]
