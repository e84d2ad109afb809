"""Gives each search its own copy of a stateful prover, because the searches of several holes interleave."""

import copy
from collections import deque
from types import MethodType
from typing import Any

lazy from prover.provers.base import BaseProver


def isolate_prover(prover: BaseProver) -> BaseProver:
    """Returns an instance whose `reset` and search state affect no other search.

    A prover that does not override `reset` has no such state, and is returned as it is. Any other is copied from its
    latest copy, so that what `reset` preserves, such as a cache or a lazily loaded model, reaches later searches.
    """
    if type(prover).reset is BaseProver.reset:
        return prover
    modules = {base.__module__ for base in type(prover).__mro__} - {"builtins"}
    isolated: BaseProver = _copy_state(vars(prover).get("_latest_copy", prover), modules, {})
    vars(prover)["_latest_copy"] = isolated
    return isolated


def _copy_state(value: Any, modules: set[str], copies: dict[int, tuple[Any, Any]]) -> Any:
    """Recursively copies containers, provers and instances of the classes in `modules`, and shares all other values.

    `copy.deepcopy` would duplicate a model's weights, and fail on a lock or a connection. `copies` maps an id to the
    value and its copy; holding the value prevents the reuse of its id.
    """
    if id(value) in copies:
        return copies[id(value)][1]
    if isinstance(value, MethodType):
        return MethodType(value.__func__, _copy_state(value.__self__, modules, copies))
    duplicate: Any
    if isinstance(value, dict | list | set | deque):
        copies[id(value)] = value, (duplicate := copy.copy(value))
        if not isinstance(value, set):
            for key, item in list(duplicate.items() if isinstance(value, dict) else enumerate(duplicate)):
                if (item_copy := _copy_state(item, modules, copies)) is not item:
                    duplicate[key] = item_copy
        return duplicate
    bases = type(value).__mro__[:-1]
    if not (isinstance(value, BaseProver) or (bases and all(base.__module__ in modules for base in bases))):
        return value
    copies[id(value)] = value, (duplicate := object.__new__(_remove_finalizer(type(value))))
    # With `__slots__`, the state is a pair of dictionaries.
    state: Any = object.__getstate__(value)
    for attributes in filter(None, state if isinstance(state, tuple) else [state]):
        for name, item in list(attributes.items()):
            object.__setattr__(duplicate, name, _copy_state(item, modules, copies))
    return duplicate


def _remove_finalizer(original: type) -> type:
    """A copy must not run `__del__`, which would release the resources that it shares with the original."""
    if getattr(original, "__del__", _skip_finalizer) is _skip_finalizer:
        return original
    return type(original.__name__, (original,), {"__del__": _skip_finalizer, "__module__": original.__module__})


def _skip_finalizer(_: object) -> None:
    pass
