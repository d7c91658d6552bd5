"""The store of a crawl: its queue, its history and the log that feeds the writers."""
