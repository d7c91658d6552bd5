"""Trains the model that finds a page's main content, and writes it into the package.

    pip install lightgbm scikit-learn
    python benchmarks/train_main_content.py FOLDER

The folder is that of `main_content.py score`. A fifth of its sites are held out, for that script to report on.
Train again after any change to the features.
"""

import argparse
import json
import pickle
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import lightgbm
import numpy
from main_content import HELD_OUT, document_of, labelled_pages, score, words
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from spongescrapy.extractors.conversion import content, streaming
from spongescrapy.extractors.conversion.content.features import NAME_DECAY, Features
from spongescrapy.extractors.conversion.content.layout import layout_of
from spongescrapy.extractors.conversion.content.model import ContentModel
from spongescrapy.extractors.conversion.content.selection import main_blocks
from spongescrapy.extractors.conversion.content.vocabulary import Vocabulary, name_words, names_of, text_words
from spongescrapy.extractors.conversion.visibility import hidden_and_main

MODEL = Path(content.__file__).with_name("model.json")
TREES = 300
UNIT = 0.001
BOOSTING = {
    "objective": "cross_entropy",
    "num_leaves": 31,
    "learning_rate": 0.08,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 100,
    "lambda_l2": 30,
    "max_bin": 31,
    "extra_trees": True,
    "use_missing": False,
    "num_threads": 1,
    "verbose": -1,
}
MIN_SITES = {"name": 12, "word": 40}
"""A word that fewer sites use would be a rule for those sites."""
SCALE = {"name": 0.4, "word": 1}
"""Names are held to smaller weights."""
MIN_WEIGHT = 0.008
"""Lighter blocks are sampled, which saves time."""


def with_layout(page):
    document = document_of(page.pop("html"))
    tree = streaming.assembled(document.tree) if streaming.is_streamed(document.body) else document.tree
    return page | {"layout": layout_of(tree.body, *hidden_and_main(tree.body), document.title or "")}


def labels_of(blocks, truth):
    """The share of each block's words that the labelled text has, going by runs of four words and by whole lines."""
    wanted, lines = words(truth), {tuple(words(line)) for line in truth.split("\n")}
    runs = {run for size in (2, 3, 4) for run in zip(*(wanted[start:] for start in range(size)), strict=False)}
    stream = [word for block in blocks for word in block]
    covered = bytearray(len(stream))
    for start in range(len(stream) - 3):
        if tuple(stream[start : start + 4]) in runs:
            covered[start : start + 4] = b"\1\1\1\1"
    shares, start, used, counts = [], 0, Counter(), Counter(wanted)
    for block in map(tuple, blocks):
        share = sum(covered[start : start + len(block)]) / (len(block) or 1)
        shares.append(1 if block and block in lines else max(share, 0.5 * (block in runs)))
        start += len(block)
        for word in block:
            used[word] += shares[-1]
    # Text that the page has twice, and the label once, is half right.
    return [
        share and share * mean([min(1, counts[word] / used[word]) for word in block if word in counts])
        for block, share in zip(blocks, shares, strict=True)
    ]


def terms_of(block, features):
    """What `Features.of_words` adds up for it."""
    terms, box, share = defaultdict(float), block, 1
    while box is not None and features.is_named(box) and share > 0.05:
        for word in name_words(names_of(box)):
            terms["name", word] += share * SCALE["name"]
        box, share = box.parent, share * NAME_DECAY
    for word in name_words(block.inline):
        terms["name", word] += SCALE["name"]
    for word in (found := text_words(block.text)):
        terms["word", word] = len(found) ** -0.5
    return terms


class Examples:
    """The blocks of the pages. Each weighs what it adds to its page's score."""

    def __init__(self, pages):
        self._pages, labels, weights, terms, sites = [], [], [], [], defaultdict(set)
        for page in pages:
            blocks = [words(block.text) for block in page["layout"].blocks if not block.in_frame]
            shares, size = labels_of(blocks, page["main_content"]), len(words(page["main_content"]))
            if not size or sum(share * len(block) for share, block in zip(shares, blocks, strict=True)) < 0.4 * size:
                continue  # The label is not from this HTML.
            features = Features(page["layout"])
            self._pages.append((page["part"], features))
            labels += shares
            weights += [min(0.25, (len(block) + 2) / (size + 100)) for block in blocks]
            for block in features.blocks:
                terms.append(terms_of(block, features))
                for term in terms[-1]:
                    sites[term].add(page["site"])
        known = {term for term, users in sites.items() if len(users) >= MIN_SITES[term[0]]}
        vectorizer = DictVectorizer()
        self._terms = vectorizer.fit_transform({" ".join(t): each[t] for t in each if t in known} for each in terms)
        self._term_names = [name.split(" ") for name in vectorizer.feature_names_]
        self._labels, self._weights = numpy.array(labels), numpy.array(weights)
        self._parts = numpy.array([part for part, features in self._pages for _ in features.blocks])
        self._structure = numpy.vstack([numpy.float32(features.of_structure()) for _, features in self._pages])

    def model(self, parts):
        """What `ContentModel` loads, trained on those parts."""
        # The trees must see the vocabulary as it does on new sites. On some pages they see no words at all, as in
        # another language.
        vocabularies = {part: self._vocabulary([other for other in parts if other != part]) for part in parts}
        scores = [
            numpy.float32(
                features.of_words(Vocabulary(vocabularies[part]["names"], vocabularies[part]["words"] if n % 5 else {}))
            )
            for n, (part, features) in enumerate(self._pages)
            if part in parts
        ]
        chosen = numpy.isin(self._parts, parts)
        rows, weights = numpy.hstack([self._structure[chosen], numpy.vstack(scores)]), self._weights[chosen]
        sample = numpy.random.default_rng(0).random(len(weights)) < weights / MIN_WEIGHT
        weights = 100 * numpy.maximum(weights[sample], MIN_WEIGHT)
        booster = lightgbm.train(
            BOOSTING, lightgbm.Dataset(rows[sample], self._labels[chosen][sample], weight=weights), TREES
        )
        trees = [nested(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]
        return {**self._vocabulary(parts), "unit": UNIT, "trees": trees}

    def _vocabulary(self, parts):
        chosen = numpy.isin(self._parts, parts)
        fit = LogisticRegression(C=3, max_iter=200).fit(
            self._terms[chosen], self._labels[chosen] > 0.5, self._weights[chosen]
        )
        vocabulary = {"names": {}, "words": {}}
        for (kind, word), weight in zip(self._term_names, fit.coef_[0], strict=True):
            if abs(weight := round(weight * SCALE[kind], 2)) > 0.01:
                vocabulary[f"{kind}s"][word] = weight
        return vocabulary


def nested(node):
    if "leaf_value" in node:
        return round(node["leaf_value"] / UNIT)
    threshold = (
        float(f"{node['threshold']:.4g}") if abs(node["threshold"]) > 1e-9 else 1e-9 * numpy.sign(node["threshold"])
    )
    return [node["split_feature"], threshold, nested(node["left_child"]), nested(node["right_child"])]


def cross_validate(pages, examples, parts):
    results = defaultdict(list)
    for part in parts:
        model = ContentModel(examples.model([other for other in parts if other != part]))
        for page in (page for page in pages if page["part"] == part):
            for article in {False, page["kind"] == "article"}:
                text = " ".join(block.text for block in main_blocks(page["layout"], article=article, model=model))
                for name in ['main: "article"'] if article else ["all", page["kind"]]:
                    results[name].append(score(page["main_content"], text))
    for name, some in sorted(results.items()):
        print("{:16} F1 {:.3f}  precision {:.3f}  recall {:.3f}".format(name, *map(mean, zip(*some, strict=True))))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="a file that keeps the parsed pages for the next time")
    parser.add_argument(
        "--cross-validate", action="store_true", help="score each training part by the other three, and write nothing"
    )
    options = parser.parse_args()
    sys.setrecursionlimit(100_000)  # For pickle, on deep pages.
    if options.cache and options.cache.exists():
        pages = pickle.loads(options.cache.read_bytes())
    else:
        pages = [with_layout(page) for page in labelled_pages(options.folder) if page["part"] != HELD_OUT]
        if options.cache:
            options.cache.write_bytes(pickle.dumps(pages))
    examples, parts = Examples(pages), sorted({page["part"] for page in pages})
    if options.cross_validate:
        cross_validate(pages, examples, parts)
    else:
        MODEL.write_text(
            json.dumps(examples.model(parts), ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8"
        )


if __name__ == "__main__":
    main()
