"""Recall at k of each premise ranking, given a statement, against the lemmas that its original proof cites."""

import re
import statistics
from collections import defaultdict

import suites

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext, SearchContext
from prover.lean.client import TacticRequest
from prover.solver.file import FileSolver
from prover.solver.job import HoleJob

CUTOFFS = (8, 32)
SELECTORS = {
    "Lean's default: SInE and the current file": "sineQuaNonSelector.intersperse currentFile",
    "MePo": "mepoSelector (useRarity := true)",
}
SELECTOR_QUERY = """run_tac do
  let selector := open Lean.LibrarySuggestions in {}
  let selecting := selector (← Lean.Elab.Tactic.getMainGoal) {{ maxSuggestions := 32 }}
  for found in (← withTheReader Lean.Core.Context (fun c => {{ c with maxHeartbeats := 0 }}) selecting) do
    Lean.logInfo (toString found.name)"""


def add_selector_import(text: str) -> str:
    """Lean's selectors need an import, which every ranking then sees."""
    if module := re.search(r"^module\b.*\n", text, re.MULTILINE):
        imports = "public meta import Lean\npublic meta import Lean.LibrarySuggestions.MePo\n"
        return text[: module.end()] + imports + text[module.end() :]
    return "import Lean\n" + text


def get_search_context(file: FileSolver, job: HoleJob) -> SearchContext:
    return SearchContext(job.hole.goals[0], file.create_context(job))


def main() -> None:
    options = suites.create_argument_parser(__doc__, list(suites.PROJECTS[:3])).parse_args()
    recalls, stop = defaultdict(list), CancellationToken()
    for file, source, holes in suites.open_files(options.projects, options.suites, 10):
        for hole in (hole for hole in holes if hole.kind == "whole"):
            finished = add_selector_import(source[: hole.stop] + "\nexample : True := sorry")
            cited = set(
                get_search_context(file, suites.load_hole(file, finished, len(finished) - 5))
                .get_examples(stop)
                .earlier[-1]
                .cited
            )
            text = add_selector_import(hole.insert_tactic(source, "sorry")[0])
            scope = get_search_context(file, suites.load_hole(file, text, text.rindex("sorry")))
            runner = scope.hole.runner
            nearby = runner.lean.get_file_lemmas(scope.root, stop).lemmas
            expected = cited.intersection(
                [*(lemma[0] for lemma in nearby), *scope.hole.environment.get_imports(stop).index.names]
            )
            if not expected:
                continue
            ranking = GoalContext.query(scope.root, (), scope, stop).rank_premises(stop)
            rankings = {"ours": [premise.name for premise in ranking.select_premises(max(CUTOFFS))]}
            for name, selector in SELECTORS.items():
                outcome = runner.run_tactic(scope.root, TacticRequest(SELECTOR_QUERY.format(selector), 600_000), stop)
                if outcome.status == "ok":
                    rankings[name] = list(outcome.notes)
            # A theorem counts only if each of Lean's selectors runs on it.
            for name, ranking in rankings.items() if len(rankings) > len(SELECTORS) else ():
                recalls[name].append([len(expected.intersection(ranking[:cut])) / len(expected) for cut in CUTOFFS])
    print(f"{len(recalls['ours'])} theorems\n| ranking | first {CUTOFFS[0]} | first {CUTOFFS[1]} |\n|---|---|---|")
    for name, rows in recalls.items():
        print(
            f"| {name} | " + " | ".join(f"{statistics.mean(column):.0%}" for column in zip(*rows, strict=True)) + " |"
        )


if __name__ == "__main__":
    main()
