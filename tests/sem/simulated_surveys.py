"""Surveys of many countries, simulated from a known factor model."""

import numpy as np
import pandas as pd

CUTS = np.array([-1.3, -0.5, 0.4, 1.2])


def factor_model(factors, items):
    return "\n".join(
        f"f{k + 1} =~ " + " + ".join(f"q{k * items + j + 1}" for j in range(items))
        for k in range(factors)
    )


def true_means(countries):
    return 0.5 * np.sin(np.arange(countries))


def simulate_countries(
    countries=6, size=600, factors=1, items=6, seed=1, *, loadings=(), shifts=(), cuts=None
):
    """`loadings` and `shifts` are (country, item, change), counting from one.

    The first country's factors have mean 0 and variance 1, and they correlate 0.4 everywhere.
    """
    rng, tables = np.random.default_rng(seed), []
    pattern = np.kron(np.eye(factors), np.linspace(0.8, 0.6, items))
    for g, mean in enumerate(true_means(countries)):
        own, shift = pattern.copy(), np.zeros(factors * items)
        for country, item, change in loadings:
            own[(item - 1) // items, item - 1] += change * (country == g + 1)
        for country, item, change in shifts:
            shift[item - 1] += change * (country == g + 1)
        common = 0.4**0.5 * rng.normal(size=(size, 1)) + 0.6**0.5 * rng.normal(size=(size, factors))
        scores = mean + (1 + 0.15 * np.sin(2 * g)) * common
        answers = scores @ own + shift + 0.7 * rng.normal(size=(size, factors * items))
        answers = answers if cuts is None else np.searchsorted(cuts, answers) + 1.0
        table = pd.DataFrame(answers, columns=[f"q{j + 1}" for j in range(factors * items)])
        tables.append(table.assign(country=f"C{g + 1}"))
    return pd.concat(tables, ignore_index=True)


def simulate_causes(size=600, seed=1):
    """Ordinal items q1 to q4 of a factor that sex and age explain, and two outcomes of it."""
    rng = np.random.default_rng(seed)
    female, age = np.arange(size) % 2, rng.integers(18, 90, size)
    factor = 0.6 * female + 0.02 * (age - 65) + rng.normal(size=size)
    latent = np.outer(factor, [0.9, -0.8, 0.7, 0.6, 0.5, 0.5]) + 0.7 * rng.normal(size=(size, 6))
    table = pd.DataFrame(np.searchsorted(CUTS, latent[:, :4]), columns=["q1", "q2", "q3", "q4"])
    table = table.assign(voted=(latent[:, 4] > 0) * 1, trust=latent[:, 5], female=female, age=age)
    return table.assign(country=rng.choice(["A", "B"], size, p=[0.7, 0.3]), w=rng.gamma(4, 1, size))


def simulate_clusters(clusters, seed=1):
    """One factor at each level, with slopes of 0.5 on x within and 0.3 on z between."""
    rng = np.random.default_rng(seed)
    cluster = np.repeat(np.arange(clusters), rng.integers(3, 25, clusters))
    x, z = rng.normal(size=len(cluster)), rng.normal(size=clusters)
    within, between = 0.5 * x + rng.normal(size=len(x)), 0.3 * z + 0.6 * rng.normal(size=clusters)
    upper = np.outer(between, [1, 0.9, 0.8, 0.7]) + 0.3 * rng.normal(size=(clusters, 4))
    answers = np.outer(within, [1, 0.8, 0.7, 0.6]) + rng.normal(size=(len(x), 4)) + upper[cluster]
    table = pd.DataFrame(answers, columns=["q1", "q2", "q3", "q4"])
    return table.assign(x=x, z=z[cluster], cluster=cluster)
