"""The job file: its schema, how it is read, and how its plugins are found."""
