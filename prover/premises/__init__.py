"""From a goal to the lemmas that its proof is likely to cite."""
