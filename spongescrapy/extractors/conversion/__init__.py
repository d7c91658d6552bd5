"""From HTML to plain text and Markdown."""
