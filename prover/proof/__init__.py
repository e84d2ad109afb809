"""Actions, and the proof trees that they form."""
