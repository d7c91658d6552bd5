import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "spongescrapy" / "__init__.py").read_text())[0]

EXTRAS = {
    "sql": ["sqlalchemy>=2.0"],
    "postgres": ["sqlalchemy>=2.0", "psycopg[binary]>=3.1"],
    "stomp": ["stomp.py>=8.1"],
    "render": ["playwright>=1.45"],
    "serve": ["fastapi>=0.115", "uvicorn>=0.30"],
}
EXTRAS["all"] = sorted({package for packages in EXTRAS.values() for package in packages})
EXTRAS["dev"] = [
    *EXTRAS["all"],
    "betamax",
    "import-linter",
    "mypy",
    "pytest",
    "pytest-xdist",
    "ruff",
    "scrapyd",
    "scrapyd-client",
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
        "isal>=1.6",
        "orjson>=3.9",
        "pdfminer.six>=20240706",
        "protego>=0.7",
        "pydantic>=2.9",
        "redis>=5",
        "requests>=2.31",
        "scrapy>=2.19,<2.20",
        "scrapy-redis>=0.9.1",
        "selectolax>=1.0",
        "uvloop>=0.21",
        "warcio>=1.7",
    ],
    extras_require=EXTRAS,
    entry_points={
        "console_scripts": ["sponge = spongescrapy.cli.main:main"],
        "scrapy": ["settings = spongescrapy.settings"],
    },
)
