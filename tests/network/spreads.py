"""Adoption and opinion simulated on networks, with and without influence."""

import numpy as np
import pandas as pd
from scipy.special import expit


def homophilous_ties(rng, traits, degree, strength):
    """A symmetric matrix in which a tie's odds fall with the squared distance between traits."""
    closeness = np.exp(-strength * ((traits[:, None] - traits) ** 2).sum(axis=2))
    np.fill_diagonal(closeness, 0)
    ties = np.triu(rng.random(closeness.shape) < closeness * degree / closeness.sum(axis=1).mean())
    return 1.0 * (ties | ties.T)


def edge_table(ties, directed=False, **columns):
    source, target = np.nonzero(ties if directed else np.triu(ties))
    return pd.DataFrame({"source": source, "target": target} | columns)


def node_table(traits, **columns):
    named = {f"x{k + 1}": trait for k, trait in enumerate(traits.T)}
    return pd.DataFrame({"id": range(len(traits))} | named | columns)


def spread(rng, ties, odds, periods, any_peer=0.0, share=0.0):
    """Times of adoption from log odds, which rise if any neighbour, or a share, has adopted."""
    time = np.full(len(ties), np.nan)
    for period in range(1, periods + 1):
        adopters = ties @ np.isfinite(time)
        pull = any_peer * (adopters > 0) + share * adopters / ties.sum(axis=1).clip(1)
        time[np.isnan(time) & (rng.random(len(ties)) < expit(odds + pull))] = period
    return time


def matching_case(rng, influence, size=500, traits=2, strength=2.0, curved=False):
    """The keywords of a matched test where traits drive both the ties and adoption."""
    x = rng.normal(size=(size, traits))
    ties = homophilous_ties(rng, x, 5, strength)
    drive = (
        1.3 * np.sin(2 * x[:, 0]) + abs(x[:, -1]) - 1 if curved else 1.3 * x.sum(1) / traits**0.5
    )
    time = spread(rng, ties, drive - 3.8, 12, any_peer=influence)
    nodes = node_table(x, year=time)
    covariates = list(nodes.columns[1:-1])
    return {"edges": edge_table(ties), "nodes": nodes, "covariates": covariates, "last_year": 12}


def coevolution(rng, influence, selection, size=80, waves=3):
    """The keywords of a panel test. Ties begin homophilous, whatever happens later."""
    opinion = rng.normal(size=size)
    ties, panel, edges = homophilous_ties(rng, opinion[:, None], 6, 0.7), [], []
    sociable = rng.normal(0, 0.3, size)
    for wave in range(1, waves + 1):
        panel.append(pd.DataFrame({"id": range(size), "wave": wave, "view": opinion}))
        edges.append(edge_table(ties, wave=wave))
        odds = 4 * ties - 3.5 + sociable[:, None] + sociable
        odds -= selection * (abs(opinion[:, None] - opinion) - 1)
        degree = ties.sum(axis=1)
        pull = (ties @ opinion - degree * opinion) / degree.clip(1)
        opinion = 0.9 * opinion + influence * pull + rng.normal(0, 0.4, size)
        ties = np.triu(rng.random(ties.shape) < expit(odds), 1)
        ties = 1.0 * (ties | ties.T)
    return {"edges": pd.concat(edges), "panel": pd.concat(panel), "outcome": "view"}
