"""Runs one of the other extractors on pages, one JSON string a line, and prints each text with its CPU time."""

import json
import sys
import time


def extractor(name, markdown):
    if name == "trafilatura":
        from trafilatura import extract

        options = {"output_format": "markdown", "include_links": True} if markdown else {"include_comments": False}
        return lambda html: extract(html, **options)
    if name == "rs-trafilatura":
        from rs_trafilatura import extract

        return lambda html: extract(html).main_content
    from resiliparse.extract.html2text import extract_plain_text

    return lambda html: extract_plain_text(html, main_content=True)


if __name__ == "__main__":
    run = extractor(sys.argv[1], "--markdown" in sys.argv)
    for line in sys.stdin:
        html, start = json.loads(line), time.process_time()
        text = run(html) or ""
        print(json.dumps([text, time.process_time() - start]), flush=True)
