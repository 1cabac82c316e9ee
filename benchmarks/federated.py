"""FedTamis beside Flower's own strategies, each training the example's model on digits."""

import logging

import numpy as np
from flwr.serverapp.strategy import FedAvg, FedMedian, FedTrimmedAvg, MultiKrum

from benchmarks.harness import Table
from examples.federated import ATTACKERS, CLIENTS, ROUNDS, train
from tamis.flower import FedTamis

STRENGTHS = {
    "sign flip": (1, 4),
    "a little is enough": (1.5,),
    "inner product": (0.5, 5),
    "inner product, disguised": (2,),
}
STRATEGIES = {
    FedTamis: {},
    FedAvg: {},
    FedMedian: {},
    FedTrimmedAvg: {"beta": ATTACKERS / CLIENTS},
    MultiKrum: {"num_malicious_nodes": ATTACKERS, "num_nodes_to_select": CLIENTS - ATTACKERS},
}


def accuracies(seeds, likeness, attack="none", strengths=(1,)):
    """For each strategy, the mean over seeds at the worst strength, in percent."""

    def mean(kind, strength):
        runs = (
            train(kind(fraction_evaluate=0, **STRATEGIES[kind]), attack, strength, seed, likeness)
            for seed in seeds
        )
        return 100 * np.mean(list(runs))

    return [min(mean(kind, strength) for strength in strengths) for kind in STRATEGIES]


def run():
    logging.getLogger("flwr").setLevel(logging.ERROR)
    for likeness, mixes, seeds in [(0.5, "differ", (1, 2)), (0.1, "barely overlap", (1,))]:
        attacked = {attack: accuracies(seeds, likeness, attack, s) for attack, s in STRENGTHS.items()}
        rows = [["none", *accuracies(seeds, likeness)]]
        rows += [
            [f"{attack} ({', '.join(map(str, STRENGTHS[attack]))})", *row] for attack, row in attacked.items()
        ]
        rows.append(["worst case", *np.min(list(attacked.values()), axis=0)])
        method = (
            f"Accuracy in percent on held-out digits after {ROUNDS} rounds, at the worst strength. "
            f"{ATTACKERS} of {CLIENTS} clients attack, which only FedTrimmedAvg and MultiKrum are told. "
            f"Classes are shared out by a Dirichlet({likeness}) law. Trials: {len(seeds)}."
        )
        header = ["attack", *(kind.__name__ for kind in STRATEGIES)]
        yield Table(f"Federated learning: class mixes that {mixes}", method, header, rows)
