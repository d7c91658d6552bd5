"""How the crawler introduces itself."""

from spongescrapy import __version__
from spongescrapy.job.schema import Http


def user_agent(http: Http) -> str:
    return http.user_agent or f"spongescrapy/{__version__}"
