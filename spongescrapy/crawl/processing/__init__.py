"""What a response comes to: links, records, history and a change."""
