"""The lines under a CSV file's header, as valid UTF-8 for Arrow's parser."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import zip_longest
from mmap import ACCESS_READ, mmap
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from veilpress.tabular.csv_header import CsvHeader, stale_encoding
from veilpress.tabular.quoting import Grammar
from veilpress.tabular.refusal import SET_ENCODING, Refusal, Undecodable

_BLOCK = 4 << 20
_LONGEST_LAST_LINE = 1 << 20
_SECTOR, _MOST_PADDING = 512, 1 << 16
"""A disk loses whole sectors, and a tape or a mainframe pads a file to a block of at most 64 KB."""
_SHIFTED_BREAK = "\u0a00"
"""A line break in UTF-16 or UTF-32 that has lost bytes before it. Unicode assigns no character to it."""
_WIDE = ("utf-16", "utf-32")
_STATEFUL = re.compile("iso2022|hz|utf-7|unicode-escape|punycode|idna")
"""Those of Python's encodings in which a byte's meaning can depend on an earlier line."""
_SPELLINGS_TRIED = 200
_UTF8_SHARE = 0.25
"""Of the accented texts in an older encoding, hardly any are valid UTF-8 by chance."""


class Body:
    """It starts with the header's line break. A file in UTF-8 that needs no mending is read where it is."""

    def __init__(self, path: Path, name: str, header: CsvHeader, scratch: Path) -> None:
        self.path, self._name, self._encoding, self._scratch = path, name, header.encoding, scratch
        self._is_damaged = False
        if _STATEFUL.match(header.encoding):
            self._refuse_carried_state()
        try:
            if header.encoding == "utf-8" and self._survey(header.end):
                return
            self._transcode(path, header.end, "strict")
        except UnicodeError:
            if header.encoding.startswith("utf-32"):  # After a lost byte, no later line break would be seen.
                raise self._lost() from None
            self._is_damaged = True
            self._transcode(path, header.end, "replace")
        self._survey(0)

    @contextmanager
    def mapped(self) -> Iterator[mmap]:
        with self.path.open("rb") as file:
            yield mmap(file.fileno(), 0, access=ACCESS_READ)  # It is unmapped with the last match that refers to it.

    def cut_trailing(self, grammar: Grammar, cells: int) -> None:
        copy = self._scratch / "cut.csv"
        with self.mapped() as text, copy.open("wb") as out:
            out.writelines(grammar.without_trailing(text, self.start, cells))
        self.path = copy
        self._survey(0)

    def refuse_garbled(self, cells: pa.RecordBatch) -> None:
        """Only the columns that are read must be in the right encoding."""
        is_legacy = not self._encoding.startswith("utf")
        if not (is_legacy or self._is_damaged):
            return
        for heading, column in zip(cells.schema.names, cells.columns, strict=True):
            accented = pc.unique(column.filter(pc.invert(pc.string_is_ascii(column))))
            tried = accented[:_SPELLINGS_TRIED].to_pylist() if is_legacy else []
            if sum(map(self._is_utf8, tried)) > _UTF8_SHARE * len(tried):
                raise stale_encoding(self._name, self._encoding)
            damaged = accented.filter(pc.match_substring(accented, "\ufffd"))
            if self._is_damaged and len(damaged):
                raise Undecodable(
                    f'The column "{heading}" of {self._name} is not text in {self._encoding}.',
                    f"For example: {damaged[0].as_py()!r}",
                    "If it is in UTF-8 now, remove source.encoding. If not, correct it." if is_legacy else SET_ENCODING,
                )

    def _refuse_carried_state(self) -> None:
        """Each line must read as it would alone. One that is cut off while shifted would garble those after it."""
        opened = partial(self.path.open, errors="replace", newline="")
        with opened(encoding=self._encoding) as text, opened(encoding="latin-1") as raw:
            for number, (together, alone) in enumerate(zip_longest(text, raw, fillvalue=""), 1):
                if together != alone.encode("latin-1").decode(self._encoding, "replace"):
                    raise Refusal(
                        f"In {self._name}, a line changes how the next is read as {self._encoding}, as when it is cut "
                        "off. Export it again, in UTF-8.",
                        f"It shows on line {number}.",
                    )

    def _lost(self) -> Refusal:
        return Refusal(f"{self._name} is damaged: some of it is lost, or overwritten with NULs. Copy it again.")

    def _is_utf8(self, text: str) -> bool:
        """One character of two bytes is often valid UTF-8 by chance, so in such encodings it takes longer ones."""
        with suppress(UnicodeError):
            written = text.encode(self._encoding)
            meant = written.decode()
            return meant != text and (len(written) == len(text) or max(meant) >= "\u0800")
        return False

    def _transcode(self, path: Path, skipped: int, errors: str) -> None:
        """NULs are left out: they are padding, and Arrow may miss a line break that follows one."""
        self.path = self._scratch / "body.csv"
        with path.open(encoding=self._encoding, errors=errors, newline="") as text, self.path.open("wb") as out:
            text.read(skipped)
            for block in iter(partial(text.read, _BLOCK), ""):
                filled = block.rstrip("\0")
                is_shifted = self._encoding.startswith(_WIDE) and _SHIFTED_BREAK in block
                if is_shifted or "\0" * _SECTOR in filled or len(block) - len(filled) > _MOST_PADDING:
                    raise self._lost()
                out.write(filled.replace("\0", "").encode(errors=errors))

    def _survey(self, skipped: int) -> bool:
        """False if it has NULs."""
        with self.path.open(encoding="utf-8", newline="") as text:
            self.start = len(text.read(skipped).encode())
        self.has_quotes, self.is_blank, tail = False, True, b""
        decoder = codecs.getincrementaldecoder("utf-8")()
        with self.path.open("rb") as file:
            file.seek(self.start)
            for block in iter(partial(file.read, _BLOCK), b""):
                if not block.isascii() or decoder.getstate()[0]:
                    decoder.decode(block)
                if b"\0" in block:
                    return False
                self.has_quotes |= b'"' in block
                self.is_blank &= block.isspace()
                tail = (tail + block[-_LONGEST_LAST_LINE:])[-_LONGEST_LAST_LINE:]
        decoder.decode(b"", final=True)
        self.last_line = tail[max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1 :].decode(errors="replace")
        """Empty if the file ends with a line break."""
        return True
