"""Questions about a crawl directory, and steering its crawl. The commands and the service share them."""
