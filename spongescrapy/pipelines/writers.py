"""Hands records to the job's writers, by way of the frontier's log."""

from typing import Any

from itemadapter import ItemAdapter

from spongescrapy.pipelines.batch import current_batch


class WriterPipeline:
    """Gathers a page's records, which are committed with the page. Writers get only what is committed."""

    async def process_item(self, item: Any) -> Any:
        current_batch.get().records.append(item if type(item) is dict else ItemAdapter(item).asdict())
        return item
