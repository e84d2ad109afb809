"""The code of the model's child process, which imports torch."""
