"""Plugins that change or drop a record."""
