"""The words in bracket labels, in lower case and without accents."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import NamedTuple

#: The role of each sign and word in the grammar of `phrases.py`.
ROLES = {
    word: role
    for role, words in {
        "<": "< lt under below less fewer younger lower smaller shorter earlier before pre "
        "unter weniger junger moins menos menor menores meno minder jonger onder",
        "≤": "≤ le lte upto hasta",
        ">": "> gt over ov above more greater older higher larger longer later after up upwards "
        "post onwards plus uber ueber mehr aelter daruber mas mais mayor mayores oltre piu meer "
        "ouder",
        "≥": "≥ ge gte ab mindestens vanaf",
        "+": "+",
        "-": "- a au al tot",
        "t": "to through thru till until bis ate",
        "&": "& and or but und oder et ou e o en",
    }.items()
    for word in words.split()
}

#: Words that only some labels of a table have, as in "Under 5", "From 5 to 9" and "Aged 10".
FILLERS = {
    *("aged", "from", "between", "than", "of", "the", "person", "people", "old"),
    *("als", "von", "zwischen", "personen", "dan"),
    *("de", "d", "du", "entre", "personne", "da", "di"),
}
CURRENCIES = {*"$€£¥₹", "dollar", "dollars", "euro", "euros", "eur", "usd", "gbp", "chf", "rs"}
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
#: Numbers that are written out. Sieves stand on a pan, which catches all from 0 up.
NUMBER_WORDS = {word: str(n) for n, word in enumerate(_DIGITS)} | {
    "none": "0",
    "nil": "0",
    "pan": "0",
    "studio": "0",
    "never": "0",
    "once": "1",
    "twice": "2",
}

#: Patterns of several words, and the signs that stand for them.
IDIOMS = [
    (re.compile(pattern), sign)
    for pattern, sign in {
        r"<=|=<|\b(?:less than or equal to|up to(?: and including)?|at most)\b|以下": " ≤ ",
        r"\b(?:bis zu|fino a|jusqu.a)\b": " ≤ ",
        r">=|=>|\b(?:(?:greater|more) than or equal to|at least|au moins)\b|以上": " ≥ ",
        r"\bnot? (?:more than|over|exceeding)\b": " ≤ ",
        r"\bnot? (?:less than|under)\b": " ≥ ",
        r"\b(?:und|oder) alter\b": " + ",  # alone, the word means age
        r"\b(pre|post)-": r"\1 ",
        r"([$€£][-\d.,]*\d) ?b\b": r"\1 bn",
        r"未満": " < ",
        r"\bt/m\b|~|〜|\.\.+(?=\d)": "-",
        r"(?<=\d) ?y (?=mas|\d)|(?<=anos) y ": " & ",
        r"(?<=\d)[- ]max$": "-inf",
        r"^(?:y open|open.ended\b.*)$": "> inf",  # Eurostat's, which starts where the others end
        r'\ble ?= ?"([^"]*)"': r" | \1 ",
        r"\b(?:neg(?:ative)?(?:/| | or )nil|nil or negative)(?: income)?\b": "≤ 0",
        r"^(?:negative(?: income)?|loss)$": "< 0",
        r"^(?:nil|no) income$": "0",
        r"(?<=\d) or loss\b": "",
        r"(?:^|(?<=[:!])) *(?:no|keine?|aucune?) (?=[a-z])": " 0 ",
    }.items()
]

MULTIPLIERS = {
    word: Decimal(factor)
    for factor, words in {
        10**3: "k thousand tsd tausend mille",
        10**5: "lakh lakhs",
        10**6: "mn mio mill million millions millionen",
        10**7: "crore crores",
        10**9: "bn billion mrd milliard milliards milliarden",
    }.items()
    for word in words.split()
}


class Unit(NamedTuple):
    quantity: str
    size: Decimal


_DAY = 86_400
UNITS = {
    word: Unit(quantity, Decimal(str(size)))
    for (quantity, size), words in {
        ("time", "1e-9"): "ns",
        ("time", "1e-6"): "μs us",
        ("time", "1e-3"): "ms",
        ("time", 1): "s sec secs second seconds",
        ("time", 60): "min mins minute minutes minuten",
        ("time", 3600): "h hr hrs hour hours stunde stunden heure heures",
        ("time", _DAY): "day days tag tage tagen jour jours",
        ("time", 7 * _DAY): "wk wks week weeks woche wochen semaine semaines",
        ("time", 1461 * _DAY // 48): "mo mos month months monat monate monaten mois",
        ("time", 1461 * _DAY // 4): "y yr yrs year years jahr jahre jahren an ans ano anos anno "
        "anni jahrige jaar ar 歳",
        ("length", "1e-6"): "μm um micron microns",
        ("length", "1e-3"): "mm",
        ("length", "1e-2"): "cm",
        ("length", 1): "m metre metres meter meters",
        ("length", 1000): "km",
        ("mass", "1e-3"): "mg",
        ("mass", 1): "g gram grams",
        ("mass", 1000): "kg",
        ("mass", "28.349523125"): "oz",
        ("mass", "453.59237"): "lb lbs",
        ("data", 1): "byte bytes",
        ("data", 10**3): "kb",
        ("data", 10**6): "mb",
        ("data", 10**9): "gb",
        ("data", 10**12): "tb",
        ("data", 2**10): "kib",
        ("data", 2**20): "mib",
        ("data", 2**30): "gib",
        ("volume", 1): "ml",
        ("volume", 1000): "l litre litres liter liters",
    }.items()
    for word in words.split()
}

AGE = re.compile(
    r"(?i)(?<![a-z])(?:age[ds]?|old|alter|edad|eta|idade|leeftijd|alder)(?![a-z])"
    r"|age ?gr|altersj|年齢|(?-i:[a-z]Age)"
)
#: Signs of what is measured rather than counted, so that 3 means from 3 up to 4.
MEASURED = re.compile(rf"{AGE.pattern}|\b(?:years?|duration|tenure)\b|%|percent")
#: A label that is nothing but the word for a total.
TOTAL = re.compile(
    r"(?:grand )?(?:totals?|totale|totaal|totalt|insgesamt|gesamt|zusammen|ensemble)"
    r"|all (?:ages|persons|people|households|categories)|both sexes|tous (?:les )?ages"
    r"|ambos sexos|todas las edades|i alt|yhteensa|razem|celkem|osszesen|toplam|всего|итого"
    r"|総数|合計|总计|合计"
)
#: One that may be a total, as "All usual residents", or may not, as "Total loss".
LIKE_TOTAL = re.compile(
    rf"\b(?:{TOTAL.pattern}|tot|all|alle|sum|summe|overall)\b"
    r"|^(?:_?t|both|persons|people|everyone|combined|todos|tous|tutti)$"
)
#: Labels of an outer bin that name no bound, as the "More" of a spreadsheet's histogram.
UNBOUNDED = re.compile(
    r"(?:and |or )?(?:more|over|older|above|higher|larger|overflow|rest"
    r"|less|under|younger|below|smaller|underflow|infants?)"
)
#: One for the records that have no value.
NO_VALUE = re.compile(
    r"\b(?:unk|unknown|missing|refused|dk|n.?a|nan|nrp|ns|don.?t know|do not know|no answer"
    r"|no response|not (?:stated|known|reported|specified|applicable|available|computed)"
    r"|prefer not|does not apply|unspecified|unbekannt|(?:ohne|keine) angabe|inconnue?"
    r"|non (?:declare|renseigne)e?|ne sait pas|no consta|onbekend"
    r"|all incomes not stated|partial income stated|pi ns|(?:年齢 ?)?不詳)\b"
)
#: Summaries and keys, which stand beside bins and are none.
NO_COUNT = re.compile(
    r"\b(?:mean|median|average|avg|gini|margin|moe|unnamed|year|month|id|code|fips|geoid)\b"
)
