"""What stands in for parts of Scrapy, and what starts it."""
