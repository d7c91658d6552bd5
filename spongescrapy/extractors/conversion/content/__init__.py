"""Finds the main content of a page: rules for its frame, and a small model for the rest."""
