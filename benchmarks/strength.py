"""Tabulates the referee's results beside the peers', and plots holes closed against time."""

import argparse
import json
import statistics
from pathlib import Path

import matplotlib.pyplot as plt
import suites


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a folder of the referee's JSON lines")
    directory = parser.parse_args().results
    rows = [json.loads(line) for file in sorted(directory.glob("*.jsonl")) for line in file.read_text().splitlines()]
    real = [row for row in rows if row["suite"] in suites.PROJECTS]
    closed: dict[str, dict[str, float]] = {row["prover"]: {} for row in real}
    for row in real:
        if row["proved"]:
            closed[row["prover"]][row["hole"]] = row["seconds"]
    ours = closed.pop("product")
    missed = {hole for times in closed.values() for hole in times} - ours.keys()
    print(f"real holes that a peer closes and we miss: {sorted(missed)}")
    for peer, times in closed.items():
        both = times.keys() & ours.keys()
        medians = (statistics.median(side[hole] for hole in both) for side in (ours, times))
        print(
            "median on the {} holes that {} closes too: ours {:.2f} s, its {:.2f} s".format(len(both), peer, *medians)
        )
    remaining = [row for row in real if row["prover"] == "product" and not row["proved"]]
    print(f"real holes left open: {len(remaining)}, of which reduced: {sum('reduction' in row for row in remaining)}")
    print(f"median length on real holes: {statistics.median(row['length'] for row in real if 'length' in row):.2f}")

    _, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    for name, times in {"lsp-prover": ours, **closed}.items():
        axes.step([*sorted(times.values()), 10], [*range(1, len(times) + 1), len(times)], where="post", label=name)
    total = len({row["hole"] for row in real})
    axes.set(xscale="log", xlim=(0.03, 10), ylim=(0, total), xlabel="seconds", ylabel=f"real holes closed, of {total}")
    axes.set_xticks([0.1, 1, 10], ["0.1", "1", "10"])
    axes.legend(loc="upper left")
    plt.savefig(directory / "closed.png", dpi=110)


if __name__ == "__main__":
    main()
