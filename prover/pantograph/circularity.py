"""Detects a proof that uses its own theorem, on a Pantograph server that does not have `goal.forbid`."""

import itertools
import textwrap
from collections.abc import Sequence

from prover.pantograph.client import Client

_check_numbers = itertools.count()


def is_circular(server: Client, name: str, statement: str, lines: Sequence[str]) -> bool:
    """Declares the proof, and follows the constants of its term. A proof that cannot be followed counts as circular."""
    # Lean's library search skips a name that starts with an underscore.
    check_name = f"_circularity_check_{next(_check_numbers)}"
    declaration = textwrap.indent(f"{statement} := by\n{textwrap.indent('\n'.join(lines), '  ')}", "  ")
    source = f"set_option autoImplicit true in\ntheorem {check_name} :\n{declaration}"
    server.run("frontend.process", {"file": source, "readHeader": False, "inheritEnv": True, "newConstants": False})
    is_imported = bool(server.env_inspect(name).get("module"))
    pending, visited = [check_name], {check_name}
    while pending:
        constant = pending.pop()
        reply = server.run("env.inspect", {"name": constant, "value": False, "dependency": True, "source": False})
        if "error" in reply and constant == check_name:
            return True
        # An imported constant cannot use one that was declared in this process.
        if reply.get("module") and not is_imported:
            continue
        dependencies = {*(reply.get("typeDependency") or ()), *(reply.get("valueDependency") or ())}
        if name in dependencies or (constant == check_name and "sorryAx" in dependencies):
            return True
        pending += dependencies - visited
        visited |= dependencies
    return False
