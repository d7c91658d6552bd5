"""Overrides of Scrapy's commands."""
