"""Pages that scripts build, in Chromium."""
