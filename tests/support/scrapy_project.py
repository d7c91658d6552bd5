"""A user's own Scrapy project, run with and without the add-on."""

import json
import subprocess

from tests.support.project import BIN, Project

ADDON = 'ADDONS={"spongescrapy.addon.Addon": 0}'
QUIET = "TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False\nLOG_LEVEL = 'WARNING'\n"


class ScrapyProject(Project):
    """Its spiders are in `own.py`, and each is told the site's `origin`."""

    def __init__(self, folder, code, origin, settings=""):
        super().__init__(folder)
        self.origin, self.dir = origin, folder / "crawls" / "own"
        self.env["PYTHONDONTWRITEBYTECODE"] = "1"  # An edit within a second would go unseen.
        self.env["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""  # Scrapy's cookie middleware would download that list.
        (folder / "scrapy.cfg").write_text("[settings]\ndefault = settings\n")
        (folder / "own.py").write_text(code)
        (folder / "settings.py").write_text(f"SPIDER_MODULES = ['own']\n{QUIET}{settings}")

    def scrapy(self, *args, code=0):
        done = subprocess.run(
            [BIN / "scrapy", *args], cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == code, f"exit code {done.returncode}\n{done.stderr[-4000:]}"
        return done

    def stock(self, spider="own"):
        self.scrapy("crawl", spider, "-a", f"origin={self.origin}", "-O", "stock.json")
        return json.loads((self.folder / "stock.json").read_text())

    def run(self, *args, spider="own", job=None, code=0):
        return self.scrapy(*self._arguments(spider, job), *args, code=code)

    def start(self, *args, spider="own", job=None):
        with open(self.folder / "said.txt", "ab") as out:
            command = [BIN / "scrapy", *self._arguments(spider, job), *args]
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=out, stderr=out, process_group=0)
        self._processes.append(process)
        return process

    def _arguments(self, spider, job):
        settings = [ADDON, *([f"SPONGE_JOB={json.dumps(job)}"] if job else [])]
        return ["crawl", spider, "-a", f"origin={self.origin}", *(f"-s{setting}" for setting in settings)]
