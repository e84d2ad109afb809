"""From a proof tree to the text in a hole."""
