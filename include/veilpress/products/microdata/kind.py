"""`kind: microdata`."""

import hashlib
import hmac
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from veilpress.errors import ExtractError, UsageError
from veilpress.home import Home
from veilpress.products.microdata.coding import lineages
from veilpress.products.microdata.columns import Columns
from veilpress.products.microdata.footprints import Footprint, Footprints, Terms
from veilpress.products.microdata.pseudonyms import SOURCE_PSEUDONYM, Recipient
from veilpress.products.microdata.report import report
from veilpress.products.microdata.selection import Draft, Selection
from veilpress.products.microdata.table import Rewriter, released_table
from veilpress.progress import log
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.products.microdata import MicrodataSpec
from veilpress.spec.release_id import ReleaseId

if TYPE_CHECKING:
    from veilpress.products.microdata.text.model import ModelFiles


@dataclass(frozen=True)
class _Vetted:
    """What `vet` found, for an `anonymise` in the same process."""

    draft: Draft
    terms: Terms
    earlier: int
    """How many footprints the selection was checked against."""
    selection: Selection


_vetted: dict[tuple[str, str, str], _Vetted] = {}
"""By private store, dataset and product."""


@dataclass(frozen=True)
class Microdata:
    """One release of anonymised rows."""

    spec: Spec
    release: ReleaseId
    home: Home

    @cached_property
    def product(self) -> MicrodataSpec:
        product = self.spec.products[self.release.product]
        assert isinstance(product, MicrodataSpec)
        return product

    def check(self) -> None:
        for name in self.product.released:
            if name in self.spec.code_lists:
                lineages(self.spec, self.product, name)
            elif name in self.spec.measures:
                low, high = self.spec.measures[name].bounds
                if self.product.top_code.get(name, high) <= low or self.product.bottom_code.get(name, low) >= high:
                    raise UsageError(f'The top_code or bottom_code of "{name}" leaves one value. Set it within bounds.')
        if self.product.scrub:
            self._model_files()

    def vet(self, snapshot: Path) -> None:
        _vetted[self._slot] = vetted = self._vet(snapshot, self._footprints.read(), None)
        self._pseudonymisers(vetted.terms.generation)  # Their keys are made now, so that the charge records them.

    def anonymise(self, snapshot: Path) -> Result:
        vetted = _vetted.pop(self._slot, None)
        while True:
            footprints = self._footprints.read()
            vetted = self._vet(snapshot, footprints, vetted)
            draft, terms, kept = vetted.draft, vetted.terms, vetted.selection.kept
            if vetted.earlier < len(footprints) or self._footprints.claim(vetted.earlier, draft.footprint(terms, kept)):
                table = released_table(draft, kept, self._rewriters(terms.generation))
                return Result(self._summary(), self._method(draft, terms), (table,))

    def _vet(self, snapshot: Path, footprints: list[Footprint], known: _Vetted | None) -> _Vetted:
        basis = self._basis(snapshot)
        if known is not None and known.terms.basis != basis:
            known = None
        draft = known.draft if known else self._draft(snapshot)

        # A retry sees what its first attempt saw: the footprints before its own, and the key that was current then.
        own = [number for number, footprint in enumerate(footprints) if footprint.terms.basis == basis]
        earlier = footprints[: own[0]] if own else footprints
        terms = footprints[own[0]].terms if own else self._terms(basis, draft)
        if known is not None and known.earlier == len(earlier):
            return replace(known, terms=terms)

        selection = draft.select(terms, earlier)
        key = f"reports/{self.release}/microdata-{basis[:12]}.json"
        self.home.private.put(key, json.dumps(report(str(self.release), draft, selection), indent=2).encode())
        draft.check(selection, self.home.private.url(key))
        log.info("The report of loss and risk is at %s", self.home.private.url(key))
        return _Vetted(draft, terms, len(earlier), selection)

    def _draft(self, snapshot: Path) -> Draft:
        columns = Columns(self.spec, self.product, pq.read_table(snapshot))
        for name in self.product.identifiers if self.product.pseudonymised_at_source else ():
            if pc.any(pc.invert(pc.match_substring_regex(columns.raw(name), SOURCE_PSEUDONYM))).as_py():
                raise ExtractError(
                    f'A value of "{name}" is not a pseudonym from the source. Nothing was released. Have the source '
                    'run "veilpress pseudonyms make" on the extract, or remove pseudonymised_at_source.'
                )
        return Draft.of(columns, self.home.secret("microdata-footprints"))

    def _basis(self, snapshot: Path) -> str:
        """Keyed, since logs show it in the report's name, and a plain hash would confirm a guess at the rows."""
        with snapshot.open("rb") as file:
            rows = hashlib.file_digest(file, "sha256").hexdigest()
        areas = [lineages(self.spec, self.product, name) for name in self.product.areas]
        parts = [str(self.release), rows, self.spec.plan(self.release.product), areas]
        return hmac.new(self.home.secret("microdata-footprints"), json.dumps(parts).encode(), "sha256").hexdigest()

    def _terms(self, basis: str, draft: Draft) -> Terms:
        product = self.product
        return Terms(
            str(self.release),
            basis,
            self._recipient.generation(),
            product.k,
            product.l,
            list(product.quasi_identifiers),
            [*product.sensitive, *product.other],
            draft.marks.available,
        )

    def _pseudonymisers(self, generation: int) -> dict[str, Rewriter]:
        account, at_source = self.spec.budget.account, self.product.pseudonymised_at_source
        return {
            name: self._recipient.pseudonymiser(generation, account, name, at_source)
            for name in self.product.identifiers
        }

    def _rewriters(self, generation: int) -> dict[str, Rewriter]:
        rewriters = self._pseudonymisers(generation)
        if self.product.scrub:
            from veilpress.products.microdata.text.scrubbing import Scrubber

            rewriters |= dict.fromkeys(self.product.scrub, Scrubber(self._model_files()).scrub)
        return rewriters

    def _model_files(self) -> "ModelFiles":
        from veilpress.products.microdata.text.model import ModelFiles

        return ModelFiles.find(self.product.scrub_model)

    def _summary(self) -> str:
        product = self.product
        sentences = [f'Real rows for "{product.recipient}" alone. They are not differentially private.']
        if product.identifiers:
            sentences.append("Identifiers are replaced by pseudonyms.")
        if product.k > 1:
            sentences.append(f"Each combination of quasi-identifiers is shared by at least {product.k} units.")
        if product.l > 1:
            sentences.append(f"Each has at least {product.l} values of every sensitive column.")
        return " ".join([*sentences, "Some rows may be left out. The order of the rows means nothing."])

    def _method(self, draft: Draft, terms: Terms) -> dict[str, Any]:
        """The spec's keys, and the levels, which the rows show anyway. No figure from the report belongs here."""
        method = self.product.model_dump(mode="json", exclude={"kind", "title", "approvers", "scrub_model"})
        method |= {"levels": draft.generalisation.levels}
        if self.product.identifiers:
            method["key_generation"] = terms.generation
        return {key: value for key, value in method.items() if value not in (None, [], {})}

    @property
    def _slot(self) -> tuple[str, str, str]:
        return self.home.private.url(), self.release.dataset, self.release.product

    @property
    def _recipient(self) -> Recipient:
        return Recipient(self.home, self.product.recipient)

    @property
    def _footprints(self) -> Footprints:
        return Footprints(self.home.private, self.spec.budget.account, self.product.recipient)
