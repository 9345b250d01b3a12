"""Exact aliases: ISO 3166 codes and names, CLDR names in eight languages, and registry.csv."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pycountry
from babel import Locale

from surveytao.errors import InputError, suggest
from surveytao.tables.codes import to_code

LANGUAGES = ("en", "es", "fr", "pt", "de", "ru", "ar", "zh")


class Country(NamedTuple):
    name: str
    iso3: str  # a code that starts with X for a unit that ISO lacks; empty for a user's own


def _key(label: str) -> str:
    """Ignore letter case, accents, spacing and punctuation, but never a word."""
    if re.fullmatch(r"-?[\d.]+", code := to_code(label)):
        return code  # the sign tells a missing code from a country's
    letters = unicodedata.normalize("NFKD", label.casefold().replace("&", "and"))
    return re.sub(r"[\W_]", "", re.sub(r"\bsaint\b", "st", letters))


@cache
def _built_in() -> dict[str, Country]:
    territories = [Locale(language).territories for language in LANGUAGES]
    names: dict[str, str] = {}
    aliases: dict[str, list[str]] = defaultdict(list)
    for iso in pycountry.countries:
        names[iso.alpha_3] = territories[0].get(iso.alpha_2, iso.name)
        aliases[iso.alpha_3] += [
            iso.alpha_2,
            *(known.get(iso.alpha_2, "") for known in territories),
        ]
        aliases[iso.alpha_3] += [
            getattr(iso, kind, "") for kind in ("name", "official_name", "common_name")
        ]
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as stream:
        for row in csv.DictReader(stream):
            names[row["id"]] = row["name"] or names[row["id"]]
            aliases[row["id"]] += row["aliases"].split(";")
    aliases["XKX"] += [known["XK"] for known in territories]
    meanings = defaultdict(set)
    for iso3, name in names.items():
        for alias in filter(None, [iso3, name, *aliases[iso3]]):
            meanings[_key(alias)].add(Country(name, iso3))
    meanings.pop("congo")  # ISO's name for one Congo, and many surveys' for the other
    return {key: countries.pop() for key, countries in meanings.items() if len(countries) == 1}


class Registry:
    """The built-in countries, then a study's own units and aliases, which take precedence."""

    def __init__(self, aliases: Mapping[str, str] | None = None, units: Iterable[str] = ()) -> None:
        self.additions = {_key(name): Country(name, "") for name in units}
        self.additions |= {
            _key(label): self.resolve([meaning], f"the alias {label!r}")[0]
            for label, meaning in (aliases or {}).items()
        }

    def find(self, label: str) -> Country | None:
        return self.additions.get(_key(label)) or _built_in().get(_key(label))

    def resolve(self, labels: Iterable[str], where: str, codes: str | None = None) -> list[Country]:
        """Resolve every label, or name all that are unknown."""
        found = [(label, self.find(label)) for label in labels]
        if unknown := dict.fromkeys(label for label, country in found if country is None):
            names = {country.name for country in (_built_in() | self.additions).values()}
            lines = [
                f"  {label[:80]!r}.{suggest(label[:80], sorted(names))}"
                for label in list(unknown)[:20]
            ]
            raise InputError(
                f"{where}: {len(unknown)} unknown country label{'s' * (len(unknown) > 1)}:\n"
                + "\n".join(lines)
                + "\nSay what each means under countries.aliases (--alias), or declare it a unit "
                "of your own under countries.units (--unit)."
            )
        return [country for _, country in found if country]
