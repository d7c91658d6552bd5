"""Example jobs, installed as `spongescrapy.jobs` so that their names work from any folder and under scrapyd."""
