"""PDF, Office files and feeds, which are slow to parse and so get processes of their own."""
