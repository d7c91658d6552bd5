"""Which request goes out next: slots, delays, robots.txt, retries and back-off. The time is always passed in."""
