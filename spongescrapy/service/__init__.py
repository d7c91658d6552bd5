"""`sponge serve`. This file imports nothing, so that `sponge report` works without the extra."""
