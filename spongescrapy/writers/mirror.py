"""The options of the `mirror` writer. The work is done in `spongescrapy.archive.mirror`."""

from spongescrapy.job.needs import Need
from spongescrapy.job.schema import Options


class MirrorWriter:
    """Keep a copy of the site that opens from disk, in `mirror/` in the crawl directory."""

    Options = Options
    needs = Need.MIRROR | Need.ASSETS
