"""How a run opens, is led and ends."""
