"""From a goal to a proof tree."""
