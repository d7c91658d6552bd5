"""Plugins that put records somewhere."""
