"""A durable, polite and fast web crawler on Scrapy."""

__version__ = "1.1.0"
