from itertools import combinations, product

import igraph
import numpy as np
import pandas as pd
import pytest

from surveytao.errors import InputError
from surveytao.network.api import analyse_network, read_network
from surveytao.network.communities.factions import count_errors
from surveytao.network.graph import Network
from surveytao.network.structure.power_law import fit_power_law


def sets(table, column):
    return sorted(sorted(members) for _, members in table.groupby(column)["id"])


@pytest.mark.parametrize(
    ("case", "file", "keep"),
    [
        ("krackhardt_advice", "krackhardt_advice", {}),
        ("krackhardt_friendship", "krackhardt_friendship", {}),
        ("sampson_wave3", "sampson_like", {"wave": 3}),
        ("emon_cheyenne", "emon", {"network": "cheyenne"}),
    ],
)
def test_the_census_equals_snas(data, reference, case, file, keep):
    expected = reference("census")[case]
    network = read_network(data / f"{file}_edges.csv", directed=True, keep=keep)
    found = analyse_network("census", network).summary
    assert found["triads"] == expected["triads"]
    assert list(found["dyads"].values()) == list(expected["dyads"].values())
    for name in (
        "density", "reciprocity_connected_pairs", "reciprocity_arcs", "transitivity",
        "transitivity_undirected", "simmelian_triads", "simmelian_pairs",
    ):  # fmt: skip
        assert found[name] == pytest.approx(expected[name], abs=1e-9)
    cores = analyse_network("communities", network, method="cores").table
    for ours, theirs in ("core", "core_total"), ("core_in", "core_in"), ("core_out", "core_out"):
        assert cores[ours].tolist() == expected[theirs]


@pytest.mark.parametrize(("size", "ties"), [(3, 4), (30, 500), (4_500, 25_000)])
def test_the_census_equals_igraphs(random_network, size, ties):
    network = random_network(size, ties, is_directed=True)
    result, census = analyse_network("census", network), network.to_igraph().triad_census()
    assert result.summary["triads"] == {code: census[code] for code in result.table["triad"]}
    assert result.table["expected"].sum() == pytest.approx(result.table["count"].sum())


def test_balance_counts_every_signed_triangle():
    rng = np.random.default_rng(1)
    signs = np.triu(rng.integers(-1, 2, (12, 12)), 1)
    products = [(signs[a, b], signs[a, c], signs[b, c]) for a, b, c in combinations(range(12), 3)]
    hostile = np.bincount([each.count(-1) for each in products if 0 not in each])
    found = analyse_network("census", matrix=signs + signs.T).summary["balance"]
    assert list(found["triangles"].values()) == hostile.tolist()
    assert found["balanced"] == pytest.approx(hostile[::2].sum() / hostile.sum())


@pytest.mark.parametrize(
    ("case", "nodes"), [("karate", "karate"), ("florentine_marriage", "florentine")]
)
def test_communities_and_cohesion_equal_rs(data, reference, case, nodes):
    expected = reference("communities")[case]
    network = read_network(data / f"{case}_edges.csv", nodes=data / f"{nodes}_nodes.csv")

    def find(method):
        return analyse_network("communities", network, method=method)

    cut, theirs = find("girvan-newman"), expected["girvan_newman"]
    assert cut.summary["modularity"] == pytest.approx(theirs["modularity"], abs=1e-9)
    path = cut.tables["modularity_path"]["modularity"].tolist()
    assert path == pytest.approx(theirs["modularity_path"], abs=1e-9)
    assert sets(cut.table, "community") == sets(cut.table.assign(r=theirs["membership"]), "r")
    best = expected["best_possible_modularity"]
    assert find("leiden").summary["modularity"] == pytest.approx(best, abs=1e-9)
    assert find("cores").table["core"].tolist() == expected["core"]
    betweenness = pd.DataFrame(expected["edge_betweenness"]).to_numpy()
    np.testing.assert_allclose(find("edge-betweenness").table, betweenness, atol=1e-9)
    for method, key in (
        ("cliques", "cliques"),
        ("n-cliques", "two_cliques"),
        ("n-clans", "two_clans"),
    ):
        assert sets(find(method).table, "subgroup") == sorted(expected[key])

    cohesion = analyse_network("cohesion", network)
    assert cohesion.summary["cut_points"] == expected["cut_vertices"]
    assert cohesion.summary["vertex_connectivity"] == expected["vertex_connectivity"]
    blocks = cohesion.tables["blocks"].groupby(["block", "cohesion"])["id"]
    assert sorted((sorted(ids), level) for (_, level), ids in blocks) == sorted(
        zip(expected["cohesive_blocks"], expected["block_cohesion"], strict=True)
    )
    described = analyse_network("describe", network).summary
    assert described["diameter"] == expected["diameter"]
    assert described["mean_distance"] == pytest.approx(expected["mean_distance"], abs=1e-9)
    assert described["transitivity_undirected"] == pytest.approx(expected["transitivity"], abs=1e-9)


@pytest.mark.parametrize(("groups", "is_directed"), [(2, False), (3, True)])
def test_factions_reach_the_fewest_errors(random_network, groups, is_directed):
    network = random_network(8, 18, is_directed)
    matrix = network.adjacency().toarray()
    every = (each for each in product(range(groups), repeat=8) if len(set(each)) == groups)
    found = analyse_network("communities", network, method="factions", groups=groups).summary
    assert found["errors"] == min(count_errors(matrix, np.array(each)) for each in every)
    assert found["communities"] == groups


@pytest.mark.parametrize("shape", ["undirected", "directed", "chain"])
def test_paths_and_centrality_equal_igraphs(random_network, shape):
    network = random_network(150, 260, shape == "directed")
    if shape == "chain":
        network = Network.from_pairs(150, range(140), range(1, 141))
    graph, result = network.to_igraph(), analyse_network("describe", network)
    assert result.summary["diameter"] == graph.diameter()
    assert result.summary["mean_distance"] == pytest.approx(graph.average_path_length())
    plain = network.undirected().to_igraph()
    for name, theirs in {
        "closeness": graph.closeness(mode="in"),
        "harmonic": graph.harmonic_centrality(mode="in"),
        "clustering": plain.transitivity_local_undirected(),
        "neighbour_degree": plain.knn()[0],
    }.items():
        np.testing.assert_allclose(result.table[name], theirs, atol=1e-12)
    leading = abs(np.linalg.eigh(network.undirected().adjacency().toarray())[1][:, -1])
    np.testing.assert_allclose(result.table["eigenvector"], leading / leading.max(), atol=1e-8)


def test_the_power_law_equals_igraphs_and_beats_a_light_tail_only_if_it_should():
    rng = np.random.default_rng(2)
    degrees = rng.zipf(2.5, 3000)
    ours, theirs = fit_power_law(degrees), igraph.power_law_fit(degrees.tolist(), p_precision=0.4)
    assert (ours["min_degree"], ours["exponent"]) == pytest.approx(
        (theirs.xmin, theirs.alpha), 1e-4
    )
    assert (
        ours["z_against_geometric"] > 2 > fit_power_law(rng.poisson(8, 3000))["z_against_geometric"]
    )


def test_a_star_shows_the_friendship_paradox_and_the_majority_illusion():
    nodes = pd.DataFrame({"id": list("habcd"), "smokes": ["yes", *["no"] * 4]})
    star = Network.from_pairs(nodes, [0] * 4, range(1, 5))
    result = analyse_network("describe", star, attribute="smokes")
    assert list(result.summary["friendship_paradox"].values()) == [1.6, 2.5, 0.8]
    perception = result.summary["perception"]
    assert (perception["actual"], perception["share_seeing_majority"]) == (0.2, 0.8)
    assert result.table["effective_size"][0] == 4
    assert analyse_network("describe", star, ego="a").network.ids.tolist() == ["h", "a"]


def test_a_ring_with_shortcuts_is_a_small_world_and_a_random_graph_is_not(random_network):
    ring, far = np.arange(200), np.random.default_rng(0).integers(200, size=(2, 40))
    ends = np.r_[ring, ring, far[0]], np.r_[(ring + 1) % 200, (ring + 2) % 200, far[1]]
    small, plain = (
        analyse_network("describe", each).summary["small_world"]["sigma"]
        for each in (Network.from_pairs(200, *ends), random_network(200, 1500))
    )
    assert small > 5
    assert plain == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("analysis", "method", "alternative"),
    [
        ("communities", "girvan-newman", "leiden"),
        ("communities", "factions", "leiden"),
        ("communities", "n-clans", "cores"),
        ("cohesion", None, "--no-blocks"),
    ],
)
def test_methods_that_cannot_scale_name_another(random_network, analysis, method, alternative):
    with pytest.raises(InputError, match=f"takes at most .*{alternative}"):
        analyse_network(analysis, random_network(6_000, 12_000), method=method)


@pytest.mark.parametrize("seed", range(8))
def test_k_components_equal_a_search_of_all_subsets(random_network, seed):
    network = random_network(9, 14 + 5 * seed, seed=seed)
    graph, best = network.to_igraph(), []
    for members in (set(each) for k in range(9, 1, -1) for each in combinations(range(9), k)):
        part = graph.subgraph(members)
        above = max([level for found, level in best if members < found], default=-1)
        if min(part.degree()) > above and (level := part.vertex_connectivity()) > above:
            best.append((members, level))
    table = analyse_network("cohesion", network).tables["k_components"]
    found = table.groupby(["block", "cohesion"])["id"]
    assert sorted((sorted(ids - 1), level) for (_, level), ids in found) == sorted(
        (sorted(members), level) for members, level in best
    )


def test_a_cut_smaller_than_any_degree_parts_two_k_components():
    pairs = [*combinations(range(25), 2), *combinations(range(22, 47), 2)]
    result = analyse_network("cohesion", Network.from_pairs(47, *np.transpose(pairs)))
    found = result.tables["k_components"].drop_duplicates("block")
    assert found[["size", "cohesion"]].values.tolist() == [[47, 3], [25, 24], [25, 24]]
    assert "k_components has the cohesive sets" in result.summary["notes"][0]


def test_a_nodes_cohesion_is_that_of_its_best_k_component(data):
    network = read_network(data / "florentine_marriage_edges.csv")
    # The Albizzi lie on a cycle with the Medici, though igraph's blocks leave them out.
    assert analyse_network("cohesion", network).table.set_index("id")["cohesion"][2] == 2


def test_no_expected_count_is_minus_zero():
    table = analyse_network("census", Network.from_pairs(3, [0, 1], [1, 2])).table
    assert not np.signbit(table["expected"]).any()


def test_separate_cycles_are_equally_central_and_strongly_connected():
    network = Network.from_pairs(27, range(27), np.r_[1:14, 0, 15:27, 14], is_directed=True)
    result = analyse_network("describe", network)
    assert (result.table["eigenvector"] == 1).all()
    assert result.summary["strong_components"] == 2


def test_too_many_near_pairs_or_large_subgroups_are_refused(monkeypatch, random_network):
    star = Network.from_pairs(1100, [0] * 1099, range(1, 1100))
    with pytest.raises(InputError, match="at most 500,000 pairs"):
        analyse_network("communities", star, method="n-cliques")
    monkeypatch.setattr("surveytao.network.communities.subgroups.MAX_MEMBERS", 20_000)
    with pytest.raises(InputError, match=r"over 1,\d+ subgroups"):
        analyse_network("communities", random_network(60, 3000), method="cliques")
