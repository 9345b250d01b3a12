"""Rank the variables that match a query. The synonyms in ranking.csv are model-labelled."""

import math
from collections import Counter, defaultdict
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from surveytao.harmonise.search.index import Hit, QuestionIndex
from surveytao.harmonise.search.stems import stems
from surveytao.tables.lexicon import Lexicon, read_lexicon

_SMALL_WORDS = "small words"
_FIELD_WEIGHTS = {"answers": 0.4, "name": 0.9, "label": 1.0}
_SYNONYM_WEIGHT, _PART_WEIGHT = 0.9, 0.6
_LEAST_SHARE = 0.4  # of the highest possible score, for a variable that lacks some words


class _Concept(NamedTuple):
    phrase: str
    synonyms: tuple[str, ...] = ()


@cache
def _thesaurus() -> tuple[Lexicon[str], dict[str, list[str]]]:
    entries = read_lexicon(Path(__file__).with_suffix(".csv"))
    pairs = [(stems(phrase), row["topic"]) for row, phrase in entries]
    phrases = defaultdict(list)
    for phrase, topic in pairs:
        phrases[topic].append(phrase)
    return Lexicon(pairs), phrases


def _concepts(query: str) -> list[_Concept]:
    """The query's words and known phrases. Small words count only if it has no others."""
    topics, phrases = _thesaurus()
    found = [(" ".join(p), topic) for p, topic in topics.scan(tuple(stems(query).split()))]
    concepts = []
    for is_unspaced, run in groupby(
        found, lambda f: not f[1] and len(f[0]) == 1 and f[0] > "\u0e00"
    ):
        parts = list(run)
        if is_unspaced and len(parts) > 1:  # a Chinese word is most often two characters
            concepts += [_Concept(f"{a} {b}") for (a, _), (b, _) in pairwise(parts)]
        else:
            concepts += [
                _Concept(phrase, tuple(phrases[topic]) if topic else ())
                for phrase, topic in parts
                if topic != _SMALL_WORDS
            ]
    # "Gay lesbian" asks for one thing.
    distinct = {concept.synonyms or concept.phrase: concept for concept in reversed(concepts)}
    return list(distinct.values()) or [_Concept(phrase) for phrase, _ in found]


def _matches(index: QuestionIndex, concept: _Concept) -> dict[Hit, float]:
    """How well each variable has the concept, from 0 to 1."""
    phrase, joined = concept.phrase, concept.phrase.replace(" ", "")
    ways = [(weight, index.with_phrase(f, [phrase])) for f, weight in _FIELD_WEIGHTS.items()]
    if concept.synonyms:
        ways += [
            (weight * _SYNONYM_WEIGHT, index.with_phrase(field, concept.synonyms))
            for field, weight in _FIELD_WEIGHTS.items()
        ]
    # Names such as GAYADOPT and SAMESEX run words together, as German labels do.
    compounds = [synonym.replace(" ", "") for synonym in concept.synonyms if " " in synonym]
    if starts := [start for start in [joined, *compounds] if len(start) >= 3]:
        ways.append((_PART_WEIGHT, index.with_phrase("name", starts, is_prefix=True)))
    if len(joined) >= 5:
        ways.append((_PART_WEIGHT, index.with_name(joined, is_part=True)))
        ways.append((_PART_WEIGHT, index.with_phrase("label", [phrase], is_prefix=True)))
    return {hit: weight for weight, hits in sorted(ways, key=lambda way: way[0]) for hit in hits}


def rank(index: QuestionIndex, query: str) -> list[Hit]:
    """Matches, best first: all words before some, then by rarity, then short labels first."""
    matches = [_matches(index, concept) for concept in _concepts(query)]
    size = len(index)
    rarities = [math.log(1 + size / max(len(hits), 1)) for hits in matches]
    scores: dict[Hit, float] = defaultdict(float)
    words_found: Counter[Hit] = Counter()
    for hits, rarity in zip(matches, rarities, strict=True):
        words_found.update(hits.keys())
        for hit, weight in hits.items():
            scores[hit] += weight * rarity
    least, rarest = _LEAST_SHARE * sum(rarities), min(matches, key=len)
    # One word alone counts only if it is the rarest: "gay marriage" should not list marital status.
    kept = [
        hit
        for hit, found in words_found.items()
        if found == len(matches) or (scores[hit] >= least and (found > 1 or hit in rarest))
    ]
    # A list of names finds them all, but "age" in "retirement age" is a word.
    by_name = [index.with_name(name) for name in query.split()]
    named = {hit for hits in by_name for hit in hits} if all(by_name) else set()
    places = {file: place for place, file in enumerate(index.files)}
    return sorted(
        named.union(kept),
        key=lambda hit: (
            hit not in named,
            words_found[hit] < len(matches),
            -round(scores[hit], 9),
            hit.length,
            places[hit.file],
            hit.id,
        ),
    )
