"""The chance that two nodes of a graph are linked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tamis._analyses.analysis import Analysis, Kind, Names
from tamis._analyses.answer import Entries
from tamis._model.audit import Audit
from tamis._model.cells import membership
from tamis._model.errors import InputError
from tamis._model.labels import MISSING, Coded, locate, union
from tamis._model.text import counted
from tamis._statistics.graph.adjacency import Graph, from_positions, links_to
from tamis._statistics.graph.probability import GraphFit, robust_edge_probability
from tamis._tables.table import Table


class EdgeProbability(Analysis[GraphFit]):
    values = None
    target = Kind.NODE

    def summarise(self, table: Table) -> Graph:
        """Each row is an edge, or states a node alone if its target is blank."""
        rows = table.rows()
        heads = Coded(np.asarray(rows.categories), rows.values[:, 0])
        linked = (heads.names != "")[heads.codes]
        tails, heads = Coded(rows.cells.ids, rows.source).take(slice(None)), heads.take(linked)
        nodes = union(tails.names, heads.names)
        return from_positions(nodes, tails.among(nodes)[linked], heads.among(nodes))

    def fit(self, summary: Graph, names: Names) -> GraphFit:
        return robust_edge_probability(summary, self.rules)

    def describe(self, fit: GraphFit, names: Sequence[str]) -> Entries:
        n_nodes, n_edges = len(fit.audit), fit.adjacency.nnz // 2
        return replace(
            Entries.of_one_share(fit, "Edge probability", "pairs linked"),
            facts={"n_nodes": n_nodes, "n_edges": n_edges},
            remarks=[f"{counted(n_nodes, 'node')} and {counted(n_edges, 'edge')}."],
        )

    def screen(self, fit: GraphFit, new: Any) -> Audit:
        """``new`` has a 0/1 row for each new node, with a column for each fitted one; or it is a graph.

        The new nodes of a graph are those that were not fitted.
        """
        if isinstance(new, Graph):
            return self._screen_graph(fit, new)
        return fit.screen(links_to(len(fit.audit), new), self.rules)

    def _screen_graph(self, fit: GraphFit, new: Graph) -> Audit:
        places = locate(new.nodes, fit.audit.source)
        if (is_new := places == MISSING).all() or not is_new.any():
            raise InputError(
                "New nodes are audited by their links to earlier ones. Give edges that join the two."
            )
        links = new.adjacency[is_new][:, ~is_new] @ membership(places[~is_new], len(fit.audit)).T
        return replace(self.screen(fit, links), source=new.nodes[is_new])
