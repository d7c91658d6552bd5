"""Scrapy's `-O file.csv`, with a page's text kept from becoming a formula."""

from typing import Any

from scrapy.exporters import CsvItemExporter

from spongescrapy.writers.csv import cell_text


class SafeCsvItemExporter(CsvItemExporter):
    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        return cell_text(value)
