"""Which request goes out next: slots, delays, robots.txt, retries and holds."""
