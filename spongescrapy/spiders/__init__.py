"""The one spider, configured from the job."""
