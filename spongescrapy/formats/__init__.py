"""Files that other programs read and write: seeds, crawl.log, journals, WARC, CDXJ and WACZ."""
