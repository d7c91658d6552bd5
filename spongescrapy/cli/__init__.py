"""The `sponge` program, one module a command."""
