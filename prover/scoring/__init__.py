"""The probability and the cost of an action."""
