"""What a run does, apart from Scrapy: pacing, judging, committing, settling and reporting."""
