"""The edge probability: error against the bad share, harm on honest networks, and cost."""

import tracemalloc

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from benchmarks.harness import Table, best_time
from tamis import RobustEdgeProbability, simulate

N, P, TRIALS = 1000, 0.05, 2
SHARES = (0.1, 0.2, 0.3, 0.4)
ATTACKS = [("spam", 0), ("clique", 100)] + [
    (attack, strength) for attack in ("shift", "hidden", "decoy") for strength in (-3, 2, 3, 4, 8)
]


def density(graph):
    return graph.nnz / (graph.shape[0] * (graph.shape[0] - 1))


def median_degree(graph):
    return np.median(graph.sum(axis=1)) / (graph.shape[0] - 1)


def pruned(graph, share):
    """Without that share of the nodes at either end of the degrees (Acharya and others, Algorithm 15)."""
    order, cut = np.argsort(graph.sum(axis=1), kind="stable"), round(share * graph.shape[0])
    kept = order[cut : len(order) - cut]
    return graph[kept][:, kept]


ESTIMATORS = {
    "tamis": lambda graph, share: RobustEdgeProbability().fit(graph).probability_,
    "density": lambda graph, share: density(graph),
    "median degree": lambda graph, share: median_degree(graph),
    "prune, then mean": lambda graph, share: density(pruned(graph, share)),
    "prune, then median": lambda graph, share: median_degree(pruned(graph, share)),
}


def run():
    yield worst_attack()
    yield honest_networks()
    yield cost()


def worst_attack():
    errors = np.zeros((len(ESTIMATORS), len(SHARES), len(ATTACKS), TRIALS))
    for s, a, trial in np.ndindex(errors.shape[1:]):
        (attack, strength), share = ATTACKS[a], SHARES[s]
        data = simulate.graph(
            N, truth=P, bad_share=share, attack=attack, strength=strength, random_state=trial
        )
        errors[:, s, a, trial] = [abs(estimate(data.X, share) - P) for estimate in ESTIMATORS.values()]
    worst = errors.mean(axis=3).max(axis=2) / np.sqrt(P * (1 - P) / N)
    return Table(
        "Edge probability: error against the bad share",
        f"{N:,} nodes with p = {P}. The worst of {len(ATTACKS)} attacks and strengths, each the mean of "
        f"{TRIALS} trials, in units of √(p(1−p)/n). Pruning is told the bad share; tamis is not.",
        ["Estimator", *(f"{share:.0%} bad" for share in SHARES)],
        [[name, *row] for name, row in zip(ESTIMATORS, worst.tolist(), strict=True)],
    )


def honest_networks():
    networks = {
        "random": simulate.graph(N, truth=0.02).X,
        "log-normal degrees": simulate.graph(N, truth=0.02, variation=0.8).X,
        "preferential attachment": nx.to_scipy_sparse_array(nx.barabasi_albert_graph(N, 5, seed=0)),
        "five communities": nx.to_scipy_sparse_array(
            nx.planted_partition_graph(5, N // 5, 0.1, 0.005, seed=0)
        ),
    }
    links, rows = np.random.default_rng(0).random((N // 10, N)) < 0.8, []
    for name, graph in networks.items():
        spammed = sparse.block_array([[graph, links.T], [links, None]], format="csr")
        for label, seen in ((name, graph), (f"{name}, with spammers", spammed)):
            rows.append([label, *(float(f(seen, 0.1) / density(graph)) for f in ESTIMATORS.values())])
    return Table(
        "Edge probability: honest networks",
        f"The estimate over the honest nodes' density, on one simulated network of {N:,} nodes of each kind. "
        "The spammers are a tenth as many again, and link to 80% of them. Pruning takes 10% from each end.",
        ["Network", *ESTIMATORS],
        rows,
    )


def top_eigenvalue(graph):
    p = density(graph)
    centred = LinearOperator(graph.shape, lambda v: graph @ v - p * (v.sum() - v), dtype=float)
    return eigsh(centred, k=1, which="LA", v0=np.random.default_rng(0).normal(size=graph.shape[0]))


def measured(graph):
    """Seconds, and the most megabytes held at once beyond the input."""
    tracemalloc.start()
    seconds = best_time(lambda: RobustEdgeProbability().fit(graph), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, round(peak / 1e6)


def cost():
    clean = simulate.graph(100_000, truth=2e-4).X
    unit, rows = best_time(lambda: top_eigenvalue(clean), 1), []
    for n, share in ((100_000, 0), (100_000, 0.3), (1_000_000, 0)):
        graph = simulate.graph(n, truth=20 / n, bad_share=share, strength=8).X
        seconds, megabytes = measured(graph)
        rows.append([f"{n:,}", f"{graph.nnz // 2:,}", f"{share:.0%}", seconds, seconds / unit, megabytes])
    return Table(
        "Edge probability: time and memory",
        "One fit each, with a mean degree of 20. The yardstick is one `eigsh` call for the top eigenvalue "
        f"of the centred clean graph of 100,000 nodes, taking {unit:.2g} s. Memory excludes the input.",
        ["Nodes", "Edges", "Bad", "Seconds", "Yardsticks", "Peak MB"],
        rows,
    )
