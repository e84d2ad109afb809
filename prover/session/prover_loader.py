"""Creates the prover that the settings name."""

import ast
import functools
import importlib
import importlib.util
import re
import sys
import threading
from pathlib import Path
from types import ModuleType

from prover.errors import ProverError
from prover.models.base import ModelProver
from prover.provers.base import BaseProver
from prover.provers.default import BestFirstProver

_NAME = re.compile(r"(?:(?!\w+\()(.+?):)?(\w+)(\(.*\))?", re.DOTALL)
_lock = threading.Lock()


def load_prover(name: str, *, is_editor: bool = False) -> BaseProver:
    """Relative paths start in the working directory. All files share one instance, so that a model is loaded once."""
    with _lock:
        return _create_prover(name.strip(), Path.cwd(), is_editor)


@functools.cache
def _create_prover(name: str, directory: Path, is_editor: bool) -> BaseProver:
    if not name:
        return BestFirstProver()
    try:
        if not (parts := _NAME.fullmatch(name)):
            raise ValueError("that is not the name of a class")
        module_name, attribute, arguments = parts[1] or "prover", parts[2], parts[3] or "()"
        module = (
            _import_file(directory / Path(module_name).expanduser())
            if module_name.endswith(".py")
            else importlib.import_module(module_name)
        )
        prover_class = getattr(module, attribute)
        if not (isinstance(prover_class, type) and issubclass(prover_class, BaseProver)):
            raise TypeError(f"{attribute} is not a subclass of BaseProver")
        prover = _instantiate_prover(prover_class, arguments)
    except ProverError:
        raise
    except (Exception, SystemExit) as error:
        # Arguments are not repeated, since they may contain a key.
        raise ProverError(
            f"The prover `{name.partition('(')[0]}` cannot be loaded ({type(error).__name__}: {error}). "
            "Name a subclass of BaseProver as `module:Class` or `file.py:Class`, "
            'or a model as in `HFProver(ckpt_path="directory")`.'
        ) from error
    if isinstance(prover, ModelProver):
        prover.is_in_editor = is_editor
        # It loads while Lean does, and not in the first hole's time.
        prover.inference_client.start_loading()
    return prover


def _instantiate_prover(prover_class: type[BaseProver], arguments: str) -> BaseProver:
    """The arguments are Python's literals, and nothing in them is run."""
    call = ast.parse(f"f{arguments}", mode="eval").body
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise ValueError("there is more after the arguments")
    try:
        positional = [ast.literal_eval(value) for value in call.args]
        named = {keyword.arg or "**": ast.literal_eval(keyword.value) for keyword in call.keywords}
    except ValueError:
        raise ValueError('each argument must be a literal, such as "text", 4 or True') from None
    return prover_class(*positional, **named)


def _import_file(file: Path) -> ModuleType:
    specification = importlib.util.spec_from_file_location(f"_prover_{file.stem}", file)
    assert specification and specification.loader
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    # As when Python runs the file: it can import modules in its directory.
    sys.path.append(str(file.parent))
    specification.loader.exec_module(module)
    return module
