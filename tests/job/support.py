from pathlib import Path

import pytest

from spongescrapy.errors import JobError
from spongescrapy.job.loading import build_job

SEED = "https://example.org/"


def build(folder=Path("/nonexistent"), environment=None, **keys):
    return build_job({"start_urls": [SEED], **keys}, source="job.json", folder=folder, environment=environment or {})


def mistakes(call, *args, **keys):
    """Each wrong key's message."""
    with pytest.raises(JobError) as caught:
        call(*args, **keys)
    return dict(caught.value.mistakes)
