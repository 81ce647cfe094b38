"""Replacing what the model or the patterns find. A miss costs more than a false alarm, so doubt counts as a find."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tokenizers import Tokenizer
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer

from veilpress.products.microdata.text.bert import TokenClassifier
from veilpress.products.microdata.text.model import ModelFiles
from veilpress.products.microdata.text.patterns import Span, shaped

_TAGS = {"PER": "NAME", "LOC": "PLACE", "ORG": "ORGANISATION"}
"""Organisations go too: a hospital is a place, and the model takes some people and towns for firms."""

_DOUBT = 0.1
_WINDOW, _OVERLAP = 128, 24
_BATCH = 1024
_WORD = re.compile(r"[^\W_]{1,50}|\S")


class _Window(NamedTuple):
    text: int
    tokens: list[int]
    words: list[tuple[int, int] | None]
    """For each token that starts a word, where the word is. The model was taught to label only those."""


class Scrubber:
    def __init__(self, files: ModelFiles):
        self._classifier = TokenClassifier(files)
        self._tags = {number: _TAGS[label] for number, label in enumerate(files.labels) if label in _TAGS}
        tokenizer = Tokenizer(WordPiece(str(files.folder / "vocab.txt")))
        tokenizer.normalizer = BertNormalizer(lowercase=files.is_uncased)
        self._tokenizer = tokenizer.compile()

    def scrub(self, texts: Sequence[str]) -> list[str]:
        return [_replaced(text, spans) for text, spans in zip(texts, self.find(texts), strict=True)]

    def find(self, texts: Sequence[str]) -> list[list[Span]]:
        """For each text, what must go, in order and without overlaps."""
        found = [list(shaped(text)) for text in texts]
        numbers, tags = list(self._tags), list(self._tags.values())
        for batch in _batches(window for number, text in enumerate(texts) for window in self._windows(number, text)):
            for window, chances in zip(batch, self._classifier.chances([each.tokens for each in batch]), strict=True):
                for word, named in zip(window.words, chances[:, numbers], strict=True):
                    if word and named.sum() >= _DOUBT:
                        found[window.text].append(Span(*word, tags[named.argmax()]))
        return [_joined(text, spans) for text, spans in zip(texts, found, strict=True)]

    def _windows(self, number: int, text: str) -> Iterator[_Window]:
        """A text of any length is read in full. One in a single case is read again with the capitals of names."""
        places = [word.span() for word in _WORD.finditer(text)]
        words = [text[start:end] for start, end in places]
        first, last = (self._tokenizer.token_to_id(mark) or 0 for mark in ("[CLS]", "[SEP]"))
        for reading in [words] + [[word.capitalize() for word in words]] * (text.islower() or text.isupper()):
            pieces = [self._tokenizer.encode(word, add_special_tokens=False).ids for word in reading]
            tokens = [token for word in pieces for token in word]
            starts = [
                None if n else place for place, word in zip(places, pieces, strict=True) for n in range(len(word))
            ]
            for start in range(0, max(len(tokens) - _OVERLAP, 1), _WINDOW - _OVERLAP):
                part = slice(start, start + _WINDOW)
                yield _Window(number, [first, *tokens[part], last], [None, *starts[part], None])


def _batches(windows: Iterable[_Window]) -> Iterator[list[_Window]]:
    batch, tokens = [], 0
    for window in windows:
        batch.append(window)
        tokens += len(window.tokens)
        if tokens >= _BATCH:
            yield batch
            batch, tokens = [], 0
    if batch:
        yield batch


def _joined(text: str, spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        last = joined[-1] if joined else None
        if last and (span.start <= last.end or (span.tag == last.tag and text[last.end : span.start] in " -'’")):
            joined[-1] = last._replace(end=max(last.end, span.end))
        else:
            joined.append(span)
    return joined


def _replaced(text: str, spans: list[Span]) -> str:
    parts, position = [], 0
    for span in spans:
        parts += [text[position : span.start], f"[{span.tag}]"]
        position = span.end
    return "".join([*parts, text[position:]])
