"""The WARC files of a crawl directory, and history that comes from archives."""
