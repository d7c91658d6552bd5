"""URLs, scope, traps, robots.txt, sitemaps and documents, with no network and no state."""
