"""The unit of a price, parsed from text such as `EUR/MWh`, `price_ct_kwh` or `Preis [Rp./kWh]`."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise

PRICE_NAME = re.compile(
    r"price|prei[sz]|prix|precio|prezz|pre[cç]o|prij?s|(?<![a-z])(?:cen[ay]|rates?|lb?mp|rrp|spot)(?![a-z])|hinta|tarif"
    r"|cost|kosten",
    re.IGNORECASE,
)
_ENERGY = re.compile(r"([km])w[ ·-]?h(?:rs?)?|(kilo|mega)watt?[ -]?(?:hours?|stunden?|heures?)", re.IGNORECASE)
_ENERGY_TOKENS = {"kwh": "kWh", "mwh": "MWh"}
_CONNECTORS = {"per", "pro", "par", "por", "pr", "je", "a", "al", "in", "en", "i", "za", "le"}
_SUBUNIT = re.compile(
    r"(?:euro?|us)?(?:cents?|cts?)|centimes?|centimos?|centavos?|centesimi|¢|pence|penny|rp|rappen|ore|snt|gr|groszy"
    r"|paise|paisa|sen|fils|kurus|usc|zac|gbx|ceur|eurc"
)
_SUBUNIT_LETTERS = {"c", "p"}
_CURRENCY = re.compile(
    r"euros?|dollars?|pounds?|francs?|franken|fr|kr|kron(?:e|er|or)|zl|zł|kc|ft|lei|yen|yuan|rs|r|rm|円|元|원|eur|usd|gbp|chf"
    r"|cad|aud|nzd|sek|nok|dkk|isk|pln|czk|huf|ron|bgn|rsd|try|uah|rub|jpy|cny|rmb|krw|inr|idr|sgd|hkd|twd|thb|myr|php"
    r"|vnd|pkr|brl|mxn|clp|cop|ars|pen|zar|ngn|kes|egp|aed|sar|ils"
)


@dataclass(frozen=True)
class PriceUnit:
    energy: str
    """`kWh` or `MWh`."""
    is_subunit: bool = False
    """Whether prices are in hundredths of the currency, such as cents."""

    @property
    def divisor(self) -> int:
        """What a price in this unit is divided by to give currency units per kWh."""
        return (1000 if self.energy == "MWh" else 1) * (100 if self.is_subunit else 1)

    def __str__(self) -> str:
        return f"{'in hundredths of the currency ' * self.is_subunit}per {self.energy}"


def parse_price_units(text: str) -> set[PriceUnit]:
    """Return every price unit that `text` states. An unknown word before `/kWh` states none."""
    tokens = _tokenize(text)
    units = (_parse_unit_at(tokens, index) for index, token in enumerate(tokens) if token in _ENERGY_TOKENS)
    return {unit for unit in units if unit}


def mentions_currency(text: str) -> bool:
    return any(_is_currency(token) or _SUBUNIT.fullmatch(token) for token in _tokenize(text))


def detect_subunit(text: str) -> bool | None:
    """Return whether the currency that `text` names is a subunit, such as cents; None if it names none."""
    units = parse_price_units(text) or parse_price_units(f"{text} per kWh")
    is_subunit = any(unit.is_subunit for unit in units)
    return is_subunit if is_subunit or mentions_currency(text) else None


def _parse_unit_at(tokens: list[str], index: int) -> PriceUnit | None:
    """Parse the unit whose energy is `tokens[index]`. The currency directly before it takes precedence."""
    energy = _ENERGY_TOKENS[tokens[index]]
    *_, second_last, last = ["", "", *tokens[:index]]
    if _SUBUNIT.fullmatch(last) or last in _SUBUNIT_LETTERS:
        return PriceUnit(energy, True)
    if _is_currency(last):
        # c€ and ct€ are euro cents, but C$ is the Canadian dollar.
        is_cents = second_last.startswith("cent") or (last != "$" and second_last in ("c", "ct", "cts"))
        return PriceUnit(energy, bool(is_cents and (second_last == "c" or _SUBUNIT.fullmatch(second_last))))
    if last.isdigit():
        return None
    if any(map(_SUBUNIT.fullmatch, tokens)) or (tokens[-1] in _SUBUNIT_LETTERS):
        return PriceUnit(energy, True)
    if any(_is_currency(first) and second in _SUBUNIT_LETTERS for first, second in pairwise(tokens)):
        return PriceUnit(energy, True)
    if any(map(_is_currency, tokens)) or PRICE_NAME.search(last):
        return PriceUnit(energy)
    return None


def _is_currency(token: str) -> bool:
    is_symbol = len(token) == 1 and token != "¢" and unicodedata.category(token) == "Sc"
    return is_symbol or bool(_CURRENCY.fullmatch(token))


def _tokenize(text: str) -> list[str]:
    """Split into lower-case words without accents, numbers and currency symbols."""
    text = _ENERGY.sub(lambda match: f" {(match[1] or match[2])[0].lower()}wh ", text.replace("GBp", " pence "))
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text).casefold().replace("ø", "o")
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
    tokens = re.findall(r"[^\W\d_]+|\d+|[$¢-¥\u20a0-\u20cf]", text)
    return [token for token in tokens if token not in _CONNECTORS]
