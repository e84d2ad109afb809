"""Running Lean: the toolchain, the project, the server's build and its process."""
