import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "spongescrapy" / "__init__.py").read_text())[0]

EXTRAS = {
    "sql": ["sqlalchemy>=2.0.31"],
    "postgres": ["sqlalchemy>=2.0.31", "psycopg[binary]>=3.1.4"],
    "mysql": ["sqlalchemy>=2.0.31", "pymysql>=1.1.1"],
    "stomp": ["stomp.py>=9"],  # Earlier ones check no certificate.
    "render": ["playwright>=1.45"],
    "http2": ["h2>=4.3,<5"],  # Its GOAWAY is handled through a method that is not public.
    "socks": ["python-socks>=2.6.1"],
    "serve": ["fastapi>=0.120.1", "starlette>=0.49.1", "uvicorn>=0.30"],  # Starlette's Range is sound from there.
}
EXTRAS["all"] = sorted({package for packages in EXTRAS.values() for package in packages})
EXTRAS["dev"] = [
    *EXTRAS["all"],
    "betamax",
    "import-linter",
    "jsonschema",
    "markdown-it-py",
    "mypy",
    "openpyxl",
    "pytest",
    "pytest-xdist",
    "python-docx",
    "python-pptx",
    "ruff",
    "scrapyd",
    "scrapyd-client",
    "setuptools>=70.1",
]

setup(
    name="spongescrapy",
    version=VERSION,
    description="A durable, polite and fast web crawler on Scrapy, described in one JSON file",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=[*find_packages(include=["spongescrapy*"]), "spongescrapy.jobs"],
    package_dir={"spongescrapy.jobs": "jobs"},
    package_data={"": ["py.typed", "*.json", "*.sql", "lua/*.lua", "static/*"]},
    zip_safe=False,
    install_requires=[
        "ada-url>=1.15",
        "aiohappyeyeballs>=2.5",
        "backports.zstd>=1.3; python_version < '3.14'",
        "brotli>=1.2",
        "certifi>=2024.7.4",
        "cronsim>=2.7",
        "cryptography>=42",
        "cssselect>=1.2",
        "feedparser>=6.0.11",
        "frostwork>=0.2.2,<0.3",  # Its scan is set up through a class that is not public.
        "isal>=1.6",
        "itemadapter>=0.8",
        "jmespath>=1.0",
        "lxml>=5",
        "orjson>=3.9",
        "parsel>=1.9",
        "pdfminer.six>=20240706",
        "protego>=0.7,<0.8",  # web/robots_patterns.py uses names that are not public.
        "pydantic>=2.9",
        "pydantic-core>=2.23.2",
        "pydispatcher>=2.0.5",
        "pypdfium2>=5",
        "redis>=5",
        "requests>=2.31",
        "scrapy>=2.19,<2.20",  # engine/internals.py uses names that are not public.
        "scrapy-redis>=0.9.1",
        "selectolax>=1.0",
        "shtab>=1.14.2",
        "tldextract>=5",
        "twisted>=24.7",
        "typing-extensions>=4.6.1",
        "urllib3>=2.0.7",
        "uvloop>=0.23",  # With earlier ones, a reset can pass for the end of a body.
        "warcio>=1.7.4",  # 1.7.0 and 1.7.1 write corrupt files.
    ],
    extras_require=EXTRAS,
    entry_points={
        "console_scripts": ["sponge = spongescrapy.cli.main:main"],
        "scrapy": ["settings = spongescrapy.settings"],
        "scrapy.commands": [
            "crawl = spongescrapy.addon.commands:CrawlSpiderCommand",
            "runspider = spongescrapy.addon.commands:RunSpiderCommand",
        ],
    },
)
