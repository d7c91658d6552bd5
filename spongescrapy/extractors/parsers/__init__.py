"""PDF, Office files, feeds and large pages, which are slow to parse and so get processes of their own."""
