"""The trained model, which gives each block its chance of being main content.

`benchmarks/train_main_content.py` writes `model.json`. It was trained on the development split of WCXB, the Web Content
eXtraction Benchmark, by Murrough Foley (2026, CC BY 4.0).
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import orjson

from spongescrapy.extractors.conversion.content.features import Features
from spongescrapy.extractors.conversion.content.forest import Forest
from spongescrapy.extractors.conversion.content.vocabulary import Vocabulary


class ContentModel:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._vocabulary = Vocabulary(stored["names"], stored["words"])
        self._forest = Forest(stored["trees"], stored["unit"])

    def chances(self, features: Features) -> list[float]:
        rows = zip(features.of_structure(), features.of_words(self._vocabulary), strict=True)
        return [self._forest.chance(structure + words) for structure, words in rows]


@cache
def trained_model() -> ContentModel:
    return ContentModel(orjson.loads(files(__package__).joinpath("model.json").read_bytes()))
