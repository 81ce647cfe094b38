"""The words that mark a line as a total or a note. The patterns are for text in lower case, in `re` and Arrow alike."""

_SUMMARY = (
    "grand total|sub[- ]?totals?|sous[- ]total|total g[eé]n[eé]ral|total geral|totale (?:generale|complessivo)"
    "|subtotale|subtotaal|eindtotaal|zwischensumme|gesamtsumme|gesamtergebnis|genel toplam|общий итог"
    "|小計|小计|総計|总计|總計|소계|총계|총합계"
)
_TOTAL = (
    f"{_SUMMARY}|totals?|total[eit]|totales|totaux|totaal|sum|summe|somme|gesamt|insgesamt|i alt|yhteensä|kokku|razem"
    "|ogółem|celkem|spolu|skupaj|ukupno|összesen|toplam|jumlah|tổng cộng|итого|всего|усього|σύνολο|المجموع"
    "|合計|合计|計|합계|계"
)
_AVERAGE = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia|gemiddelde|średnia|среднее|平均|평균"
_ALSO_ORDINARY = "all|alle|overall|average|mean|count|ensemble|summa|suma|soma|somma|ergebnis|итог|集計|요약"

SUMMARY = rf"^(?:{_SUMMARY}) ?:?$"
"""A label that is nobody's name."""
TOTAL = rf"^[-*=( ]*(?:{_TOTAL})[-*=:.) ]*$"
"""A label that may also be a firm's name or a code."""
TOTAL_AMONG_WORDS = rf"^[-*=( ]*(?:{_TOTAL}|{_ALSO_ORDINARY})(?:[-*=:.) ]|$)|[ (](?:{_TOTAL}|{_ALSO_ORDINARY})[:) ]*$"
"""`Total North` and `North Total`, but also `Total Quality Ltd`."""
AVERAGE = rf"^[-*=( ]*(?:{_AVERAGE})(?:[-*=:.) ]|$)"

WORDED_NOTE = (
    r"^(?:sources?|notes?|quelle|hinweis|anmerkung(?:en)?|stand|fuente|fonte|notas?|bron|källa|出典|資料|注|자료|주)"
    r" ?\d* ?:|^(?:generated|exported|printed|created|prepared|extracted) (?:on|at|by|from)\b|^©|^```"
    r"|^\(?[\d,.]+ (?:rows?|records?|row\(s\))(?: (?:selected|affected|returned|exported))?[.)]*$"
    r"|^page \d+(?: of \d+)?$|^[-* ]*end of (?:report|file|data)"
)
"""How a source line, a report's footer or a database client's last line starts."""
NOTE = rf"{WORDED_NOTE}|^(?:[*#†※]+|\(?\d\)) ?[^\d *]"
"""That, or a footnote's mark, with which a code may start too."""
PROSE = r"^(?:[^ ]+ ){5}|^[^:]{2,30}: [^ ]"
"""Six words, or a label and its text. It is a note if it is alone on its line, and no column of free text is read."""
