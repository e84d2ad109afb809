"""Draws a search graph as an SVG tree: the branches that took most tactics, with proved ones in green."""

from collections.abc import Iterator
from html import escape

lazy import networkx as nx

from prover.escaping import escape_controls
from prover.search.graph import ROOT, Digraph

_ROWS, _ROW, _INDENT, _LETTER = 150, 20, 24, 7.3


def render_svg(graph: Digraph) -> str:
    """A state that several steps lead to is drawn under the one nearest to the root."""
    tree = nx.bfs_tree(graph, ROOT)
    tried: dict[int, int] = {}
    for node in nx.dfs_postorder_nodes(tree, ROOT):
        tried[node] = sum(tried[child] + (graph.edges[node, child]["label"] != "part") for child in tree[node])
    proved = _find_proved_nodes(graph)
    worked = [node for node in tried if graph.nodes[node]["state"].goal_state is not None]
    shown = {ROOT, *sorted(worked, key=lambda node: (node not in proved, -tried[node]))[:_ROWS]}
    shown |= {ancestor for node in shown for ancestor in nx.ancestors(tree, node)}

    def iterate_rows(node: int, label: str, depth: int) -> Iterator[tuple[int, str, int]]:
        yield node, label + (f"  ({tried[node]} tried)" if tried[node] else ""), depth
        for child in sorted(shown.intersection(graph[node]), key=lambda child: -tried[child]):
            edge = graph.edges[node, child]
            text = escape_controls(" ".join((edge["tactic"] or f"goal {edge['goal_id'] + 1}").split())[:110])
            if tree.has_edge(node, child):
                yield from iterate_rows(child, text, depth + 1)
            elif child in proved:
                yield child, text, depth + 1

    shapes, above, width = [], {}, 0.0
    for row, (node, label, depth) in enumerate(iterate_rows(ROOT, "the hole", 0), 1):
        x, y = 10 + depth * _INDENT, row * _ROW
        above[depth], width = y, max(width, x + len(label) * _LETTER)
        if depth:
            shapes.append(f'<path d="M{x - 18} {above[depth - 1] + 5}V{y - 4}H{x - 4}" fill="none" stroke="#aaa"/>')
        shapes.append(f'<text x="{x}" y="{y}" fill="{"#187a2f" if node in proved else "#444"}">{escape(label)}</text>')
    size = f'width="{width + 20:.0f}" height="{max(above.values()) + _ROW}"'
    style = 'font-family="monospace" font-size="12" style="background:white"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>\n' + "\n".join(shapes) + "\n</svg>\n"


def _find_proved_nodes(graph: Digraph) -> set[int]:
    proved = {node for node in graph if graph.nodes[node]["state"].is_solved}
    pending = list(proved)
    while pending:
        for source in graph.predecessors(node := pending.pop()):
            needs_all = graph.edges[source, node]["label"] == "part"
            if source not in proved and (not needs_all or proved.issuperset(graph[source])):
                proved.add(source)
                pending.append(source)
    return proved
