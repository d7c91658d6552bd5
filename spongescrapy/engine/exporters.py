"""Scrapy's `-O file.csv`, with a page's text kept from becoming a formula, and no blank rows for deletions."""

from functools import cached_property
from typing import Any

from scrapy.exporters import CsvItemExporter

from spongescrapy.writers.columns import COMMON_FIELDS, Column, fills_a_row
from spongescrapy.writers.csv import cell_text


class SafeCsvItemExporter(CsvItemExporter):
    def export_item(self, item: Any) -> None:
        is_record = isinstance(item, dict) and all(name in item for name in COMMON_FIELDS)
        if is_record and self.fields_to_export and not fills_a_row(self._columns, item):
            return
        super().export_item(item)

    @cached_property
    def _columns(self) -> list[Column]:
        return [Column(name=name) for name in self.fields_to_export or ()]

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        return cell_text(value)
