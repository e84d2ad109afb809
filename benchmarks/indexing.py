"""The time and memory of the proof index for a module's imports, extrapolated to all of Mathlib."""

import argparse
import math
import os
import statistics
import tempfile
import time
import tracemalloc

from prover import Server
from prover.cancellation import CancellationToken
from prover.premises.imports import Imports
from prover.premises.ranking import Ranking
from prover.premises.shard import Shard
from prover.weights import load_weights

MATHLIB_THEOREM_COUNT = 190_000
GOALS = (
    "∀ (a b : List Nat), (a ++ b).reverse.length = b.length + a.length",
    "∀ (a b c : Int), a ≤ b → 0 < c → a * c / c ≤ b",
    "∀ (p q : Nat → Prop), (∃ x, p x ∧ q x) → ¬ ∀ x, p x → ¬ q x",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", help="a built Lake project")
    parser.add_argument("modules", nargs="+")
    arguments = parser.parse_args()
    with Server(arguments.modules, project_path=arguments.project) as server, tempfile.TemporaryDirectory() as cache:
        os.environ["LSP_PROVER_CACHE"], lean, seconds = cache, server.connection, []
        for _ in range(2):
            start_time = time.monotonic()
            imports = Imports.load(lean)
            seconds.append(time.monotonic() - start_time)
        lemma_count = len(imports.index.names)
        scale = MATHLIB_THEOREM_COUNT / lemma_count
        del imports
        tracemalloc.start()
        imports = Imports.load(lean)
        ranking = Ranking(Shard.create([], {}), imports, "length_reverse_append", (), load_weights().selector)
        megabytes = [size / 2**20 for size in tracemalloc.get_traced_memory()]
        tracemalloc.stop()
        goals = [lean.focus_goals(server.goal_start(goal).state_id)[0] for goal in GOALS]
        all_facts = [lean.get_facts(goal, CancellationToken()) for goal in goals]
    for count, factor in (lemma_count, 1), (MATHLIB_THEOREM_COUNT, scale):
        print(
            f"{count:,} lemmas: built in {seconds[0] * factor:.1f} s, loaded in {seconds[1] * factor:.2f} s, "
            f"{megabytes[0] * factor:.0f} MB, at most {megabytes[1] * factor:.0f} MB while loading"
        )
    copies = math.ceil(scale)
    repeated = Imports([*imports.modules] * copies, [*imports.shards] * copies, [*imports.versions] * copies)
    ranking = Ranking(Shard.create([], {}), repeated, "length_reverse_append", (), load_weights().selector)
    seconds = []
    for facts in all_facts * 10:
        start_time = time.monotonic()
        ranking.rank_premises(facts)
        seconds.append(time.monotonic() - start_time)
    print(
        f"{copies} copies, {len(repeated.index.names):,} lemmas: ranked in {1000 * statistics.median(seconds):.1f} ms"
    )


if __name__ == "__main__":
    main()
