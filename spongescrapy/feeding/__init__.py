"""URLs in bulk: seeds files, journals, fed lists and the action directory."""
