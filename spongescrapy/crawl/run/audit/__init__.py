"""The link audit: which targets are dead or could not be tested, and which pages link to them."""
