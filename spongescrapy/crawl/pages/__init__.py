"""What an answer comes to: links, records, history and a change."""
