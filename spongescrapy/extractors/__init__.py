"""Plugins that turn a document into records."""
