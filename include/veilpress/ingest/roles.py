"""Guessing what a column is for, from its heading and a sample of its cells. Only a draft of a spec uses this."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.ingest import numbers
from veilpress.text.spelling import USUAL_MISSING, Spelt, among, fold, trim

AN_ID, A_NAME, A_BIRTH_DATE = "an id", "a name", "a date of birth"

_UNITS = "employer|company|firm|patient|household|customer|client|member|beneficiary|person|employee|user|student"
_PEOPLE = (
    "attorney|lawyer|agent|contact|physician|doctor|surgeon|nurse|provider|supervisor|manager|owner|guardian|spouse"
    "|parent|mother|father|kin|teacher|applicant|preparer|signed by|approved by|created by"
)
_THINGS = (
    "job|occupation|soc|position|role|grade|industry|sector|state|county|region|country|city|district|area|department"
    "|dept|division|ward|product|plan|drug|diagnosis|procedure|drg|category|group|class|type|month|day|status"
)
"""What has a name without being somebody."""
_ID = r"\b(id|uuid|key|no|nr|number|num)$|(nummer|番号|번호)$|^(matricule|matr[ií]cula|n[uú]m[eé]ro)\b"
_DIRECT_BY_NAME = {
    "a mail address": r"\be ?mail|email\b|\b(correo|courriel)\b|メール",
    "a phone number": r"phone\b|\b(tele(fon|phone)\w*|tel|mobile?|fax|handy|teléfono|téléphone)\b|電話|전화",
    "an address": r"add?ress(es?)?\b|\b(addr|street|latitude|longitude|lat|lon|lng|po box|apartment|house (no|number)"
    r"|anschrift|hausnummer|dirección|direccion|domicilio|endereço|indirizzo|adres)\b|stra(ß|ss)e\b|住所|주소",
    A_NAME: rf"^(?!.*\b({_THINGS}) ?name\b).*name\b|\b(nm|initials?|dba|nom|prénom|prenom|nombre|apellidos?|nome"
    r"|cognome|sobrenome)\b|naam\b|氏名|名前|성명|이름",
    "an official number": r"\b(ssn|sin|social security|passport|nhs|mrn|npi|f?ein|tin|nino|iban|tax id|national id"
    r"|licen[cs]e|bank account|steuer ?id|bsn|cpf|dni)\b",
    A_BIRTH_DATE: r"\b(dob|birth ?(date|day|dt)|date of birth|born|geburts(datum|tag)|naissance|nacimiento)\b|生年月日",
}
_PART_OF_AN_ADDRESS = r"\b(state|region|country|county|type)$"
_DIRECT_BY_VALUE = {
    "a mail address": r"^[^@ ]+@[^@ ]+\.[a-z]+$",
    "an official number": r"^\d{3}-\d\d-\d{4}$|^[a-z]{2}\d\d( ?[a-z0-9]){11,30}$",
    "a phone number": r"^\+\d[\d ()-]{7,}$|^\(?\d{3}\)?[ -]\d{3}-\d{4}$",
    "a network address": r"^\d{1,3}(\.\d{1,3}){3}$",
    "an address": r"^\d+\w?,? .*\b(st|street|ave|avenue|rd|road|dr|drive|blvd|lane|ln|way|pkwy|rue|suite)\b"
    r"|(strasse|str\.|weg|straat|gatan) ?\d+",
}
_CODE = (
    r"\b(code|type|zip|postcode|state|region|industry|occupation|naics|sex|gender|level|drg|diag|diagnosis|status"
    r"|disposition|source)\b"
)
_PLACE = r"\b(zip|zipcode|postcode|postal|plz|city|town)\b"
_AMOUNT = r"\b(pay|wage|salary|payment|cost|price|amount|income|hours|years|days|time|age|num|count)\b"
_DATE = r"^\d{4}[-/]\d\d[-/]\d\d|^\d\d?[-/.]\d\d?[-/.]\d{4}|^\d\d?[- ]?[a-z]{3}[- ]?\d{2,4}"
_PERIODS = {"quarter": r"^\d{4}-?q[1-4]$", "month": r"^\d{4}-\d\d$", "year": r"^(19|20)\d\d$"}
_MOSTLY = 0.8
_FEW_CODES = 50


@dataclass
class RoleGuess:
    name: str
    role: str
    """A role of the spec, or `date` or `period`."""
    direct: str | None = None
    """What it seems to be, if that identifies somebody by itself."""
    period: str | None = None
    is_fine: bool = False
    """A dimension that may single somebody out: a postcode, a town, or one with very many values."""


def guess(name: str, cells: pa.Array) -> RoleGuess:
    name, words = name.strip(), _words(name)
    try:
        spelt = Spelt.of(cells)
    except pa.ArrowException:
        return RoleGuess(name, "identifier")
    texts = fold(trim(spelt.texts)).take(spelt.index)
    texts = texts.filter(pc.invert(among(texts, USUAL_MISSING)))
    if direct := _direct(words, texts):
        return RoleGuess(name, "identifier", direct)
    if re.search("period|quarter|month|^(fiscal )?year$", words):
        for period, pattern in _PERIODS.items():
            if _mostly(texts, pattern):
                return RoleGuess(name, "period", period=period)
    if re.fullmatch(_UNITS, words) or (re.search(_ID, words) and not re.search(_CODE, words)):
        return RoleGuess(name, "identifier", AN_ID)
    if _mostly(texts, _DATE) or (re.search(r"\b(date|dt)\b|datum\b", words) and _mostly(texts, r"^\d{5,8}$")):
        return RoleGuess(name, "date")
    distinct, is_place = len(pc.unique(texts)), bool(re.search(_PLACE, words))
    is_number = np.isfinite(numbers.from_text(texts, None)).sum() > 0.95 * len(texts)
    is_code = is_place or re.search(_CODE, words) or pc.match_substring_regex(texts, r"^0\d").true_count
    if is_number and not (is_code or _mostly(texts, "^(true|false)$")) and (distinct > 12 or re.search(_AMOUNT, words)):
        return RoleGuess(name, "measure")
    if distinct > max(_FEW_CODES, len(texts) / 2) and not is_code:
        return RoleGuess(name, "text") if _mostly(texts, " .* ") else RoleGuess(name, "identifier", AN_ID)
    is_classified = is_code or re.search(rf"\b({_THINGS})\b", words)
    return RoleGuess(name, "dimension", is_fine=is_place or (distinct > _FEW_CODES and not is_classified))


def likely_unit(guesses: Sequence[RoleGuess]) -> RoleGuess | None:
    """An id or failing that a name, of the largest kind of unit. An address or a phone number would split units."""
    kinds = (AN_ID, "an official number", A_NAME)
    fitting = [each for kind in kinds for each in guesses if each.direct == kind]
    own = [each for each in fitting if not re.search(rf"\b({_PEOPLE}|poc)\b", _words(each.name))]
    named = (each for word in _UNITS.split("|") for each in own if word in _words(each.name).split())
    return next(named, None) or next((each for each in fitting if each.direct == AN_ID), None)


def _direct(words: str, texts: pa.Array) -> str | None:
    is_answer = _mostly(texts, "^(y|n|yes|no|true|false|0|1)$")  # As in HAS_PHONE.
    if not (is_answer or re.search(_PART_OF_AN_ADDRESS, words)):
        for what, pattern in _DIRECT_BY_NAME.items():
            if re.search(pattern, words):
                return what
    if re.search(rf"\b({_PEOPLE})$", words) and _mostly(texts, r"^\pL[\pL.'’-]*,? \pL"):
        return A_NAME
    return next((what for what, pattern in _DIRECT_BY_VALUE.items() if _mostly(texts, pattern)), None)


def _mostly(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(texts, pattern).true_count > _MOSTLY * len(texts))


def _words(name: str) -> str:
    """EMPLOYER_ADDRESS1 and employerAddress1 are both "employer address"."""
    return " ".join(
        re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name).lower())
    )
