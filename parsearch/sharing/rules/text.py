"""Text vectorisers: each document is tokenised once, for all folds and all ways of pruning and weighting.

Only the tokens are shared between folds. Vocabulary and frequencies come from the training rows alone.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import parameters, replaced
from parsearch.sharing.rule import SharingRule, Training, Variant, stand_in

_WEIGHTING = ("norm", "use_idf", "smooth_idf", "sublinear_tf")

#: A text, or in place of a list of tokens their tuple.
Document = str | tuple[str, ...]


class Corpus:
    """Term counts of every document seen so far. Within a row, terms are in order of appearance."""

    def __init__(self, analyse: Callable[[Any], Sequence[str]], documents: Sequence[Document]) -> None:
        self._analyse = analyse
        self._rows: dict[Document, int] = {}
        self._terms: dict[str, int] = defaultdict(count().__next__)
        self._counts = sparse.csr_array((0, 0), dtype=np.intc)
        self._order: list[int] = []
        self.words: list[str] = []
        self.counts(documents)

    @property
    def nbytes(self) -> int:
        return 8 * self._counts.nnz + 150 * len(self._terms)

    def counts(self, documents: Sequence[Document]) -> Any:
        new = [document for document in dict.fromkeys(documents) if document not in self._rows]
        if new:
            self._add(new)
        return self._counts[np.array([self._rows[document] for document in documents], dtype=np.intp)]

    def _add(self, documents: Sequence[Document]) -> None:
        old = self._counts
        terms: list[int] = []
        counts: list[int] = []
        ends = []
        for document in documents:
            given = document if isinstance(document, str) else list(document)
            found = Counter(map(self._terms.__getitem__, self._analyse(given)))
            terms += found
            counts += found.values()
            ends.append(old.nnz + len(terms))
        parts = ((old.data, counts), (old.indices, terms), (old.indptr, ends))
        arrays = tuple(np.concatenate([before, np.array(after, dtype=np.intc)]) for before, after in parts)
        self._counts = sparse.csr_array(arrays, shape=(len(self._rows) + len(documents), len(self._terms)))
        self._rows.update(zip(documents, count(len(self._rows)), strict=False))
        self.words = list(self._terms)

    def alphabetical(self) -> Array:
        """The terms' numbers, in alphabetical order."""
        if len(self._order) < len(self.words):
            self._order += range(len(self._order), len(self.words))
            self._order.sort(key=self.words.__getitem__)  # Quick, since the earlier ones are in order.
        return np.array(self._order, dtype=np.intp)


class TokeniseOnce(SharingRule):
    parameters = ("min_df", "max_df", "max_features", "binary", *_WEIGHTING)
    fits_faster = True
    check_rows = 200

    def applies(self, estimator: UntypedEstimator) -> bool:
        return estimator.input == "content" and estimator.vocabulary is None

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        first = replaced(variants[0])
        try:
            documents = _documents(training.X)
        except TypeError:
            return
        wide = (
            (np.float32, np.float64)
            if isinstance(first, TfidfVectorizer)
            else (np.float32, np.float64, np.int64)
        )
        # Other types are converted or overflow, each in its own way.
        if training.params or first.dtype not in wide:
            return
        training.begin()
        first._validate_ngram_range()
        first._warn_for_unused_params()
        analyser = {name: value for name, value in parameters(first).items() if name not in self.parameters}
        key = ("corpus", training.describe(analyser))
        corpus = training.remember(key, lambda: Corpus(first.build_analyzer(), documents), across_folds=True)
        counts = _in_order_of_appearance(corpus.counts(documents))
        alphabetical = corpus.alphabetical()
        frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
        present = alphabetical[frequencies[alphabetical] > 0]
        for position, variant in enumerate(variants):
            terms = _kept_terms(variant, counts, present, frequencies)
            if len(terms):  # Otherwise scikit-learn has an error to raise.
                yield _vectoriser(position, variant, corpus, counts, terms, training.outputs_only)


def _documents(X: Any) -> Sequence[Document]:
    """The rows as keys, which are equal only for rows that are certain to give the same terms."""
    kinds = set(map(type, X))
    if not isinstance(X, str) and all(issubclass(kind, str) for kind in kinds):
        return list(X)
    if kinds == {list} and set(map(type, chain.from_iterable(X))) <= {str}:
        return list(map(tuple, X))
    raise TypeError("Neither texts nor lists of tokens.")


def _in_order_of_appearance(counts: Any) -> Any:
    """Order each row as scikit-learn does, by where its terms first occur, so that sums round alike."""
    first = np.empty(counts.shape[1], dtype=counts.indices.dtype)
    first[counts.indices[::-1]] = np.arange(counts.nnz)[::-1]
    ordered = sparse.csr_array(
        (counts.data, first[counts.indices], counts.indptr), (counts.shape[0], counts.nnz)
    )
    ordered.sort_indices()
    return sparse.csr_array((ordered.data, counts.indices[ordered.indices], counts.indptr), counts.shape)


def _kept_terms(variant: UntypedEstimator, counts: Any, present: Array, frequencies: Array) -> Array:
    low, high = (
        limit if isinstance(limit, Integral) else limit * counts.shape[0]
        for limit in (variant.min_df, variant.max_df)
    )
    terms = present[(frequencies[present] >= low) & (frequencies[present] <= high)]
    if variant.max_features is not None and len(terms) > variant.max_features:
        totals = frequencies if variant.binary else np.bincount(counts.indices, counts.data, counts.shape[1])
        # The same sort on the same type as in scikit-learn, since it is not stable and ties are common.
        kind = np.zeros(0, variant.dtype).sum().dtype
        terms = terms[np.sort((-totals[terms].astype(kind)).argsort()[: variant.max_features])]
    return terms


def _vectoriser(
    position: int, variant: UntypedEstimator, corpus: Corpus, counts: Any, terms: Array, outputs_only: bool
) -> Variant:
    # The sparse class that this scikit-learn, as configured, returns.
    container = type(_empty_counts())

    def select(rows: Any) -> Any:
        chosen = container(rows[:, terms], dtype=variant.dtype)
        if variant.binary:
            chosen.data.fill(1)
        return chosen

    model, output = replaced(variant, fixed_vocabulary_=False), select(counts)
    if isinstance(variant, TfidfVectorizer):
        model._tfidf = TfidfTransformer(**{name: getattr(variant, name) for name in _WEIGHTING}).fit(output)
        output = model._tfidf.transform(output, copy=False)
    if not outputs_only:
        model.vocabulary_ = {corpus.words[term]: column for column, term in enumerate(terms)}
        return Variant(position, model, output=output)

    def transform(documents: Any) -> Any:
        rows = select(corpus.counts(_documents(documents)))
        rows.sort_indices()
        return model._tfidf.transform(rows, copy=False) if hasattr(model, "_tfidf") else rows

    return Variant(position, stand_in(model, transform=transform), output=output)


def _empty_counts() -> Any:
    return CountVectorizer(vocabulary=["word"]).transform([""])


RULES = dict.fromkeys((CountVectorizer, TfidfVectorizer), (TokeniseOnce(),))
