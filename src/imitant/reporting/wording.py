"""Names and numbers as reports print them."""

from collections.abc import Callable, Sequence

from imitant.reporting.statistics import Comparison
from imitant.training.catalogue import method_names

_LABELS = {
    "expert": "Expert",
    "random": "Random",
    "zero": "Zero action",
    "rule": "Rule",
    "constant": "Best constant",
    "schedule": "Schedule",
    "timeclock": "Timeclock",
    "diffuser": "Diffuser",
    "dagger": "DAgger",
    "q_learning": "Q-learning",
}
_PHRASES = {
    "expert": "the expert",
    "random": "a random policy",
    "zero": "a zero action",
    "rule": "the seasonal rule",
    "constant": "the best constant action",
    "schedule": "the building's own schedules",
    "timeclock": "the timeclock",
}
MISSING = "\N{EN DASH}"


def label(name: str) -> str:
    return _LABELS.get(name, name.upper() if len(name) <= 4 and name in method_names() else name)


def phrase(name: str) -> str:
    """A policy's name within a sentence."""
    return _PHRASES.get(name) or label(name)


def subject(name: str) -> str:
    """The same at the start of one. A name of the user's stays as it is."""
    return _PHRASES[name].capitalize() if name in _PHRASES else label(name)


def _typeset(text: str) -> str:
    return text.replace("-", "\N{MINUS SIGN}")


def number(value: float | str | None) -> str:
    """About three significant digits, and never an exponent."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return MISSING
    size = abs(value)
    decimals = (
        0 if isinstance(value, int) or size >= 1000 else 1 if size >= 100 else 2 if size >= 0.1 or not size else 4
    )
    return _typeset(f"{value:z,.{decimals}f}")


def amount(value: float | None) -> str:
    """Hours, kWh and the like, of which a tenth is the most that matters."""
    return MISSING if value is None else _typeset(f"{value:z,.{int(abs(value) < 100)}f}").removesuffix(".0")


def signed(text: str) -> str:
    """A printed number as a change."""
    return f"+{text}" if text[0].isdigit() and text.strip("0.,%") else text


def fraction(share: float | None) -> str:
    """A normalised score. Random is so far from the expert that the third decimal can matter."""
    return MISSING if share is None else _typeset(f"{share:z,.3f}")


def percent(share: float | None) -> str:
    """A share that is not nothing gets the digits to show it."""
    if share is None:
        return MISSING
    return _typeset(f"{share:z,.2%}" if 0.00005 <= abs(share) < 0.001 else f"{share:z,.1%}".replace(".0%", "%"))


def span(bounds: Sequence[float] | None, form: Callable[[float], str] = number) -> str:
    if bounds is None:
        return MISSING
    low, high = form(float(bounds[0])), form(float(bounds[1]))
    return f"{low} at both ends" if low == high else f"{low} to {high}"


def listing(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def winner(comparison: Comparison, first: str, second: str) -> str:
    if comparison.interval is None:
        return f"too few {'episodes' if comparison.lacks_episodes else 'seeds'} to tell"
    if not comparison.significant:
        return "no clear difference"
    return f"{first if comparison.difference > 0 else second} is better"


def standing(comparison: Comparison) -> str:
    """Of the first against the second, given enough seeds."""
    if comparison.interval is None:
        return ""
    return ("better" if comparison.difference > 0 else "worse") if comparison.significant else "no clear difference"
