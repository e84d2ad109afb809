"""Translates the proof of a similar theorem into the names of the theorem that contains a hole."""

import re
from collections.abc import Callable, Mapping, Sequence

from prover.premises.names import NameSubstitution, align_sequences
from prover.premises.proof_examples import ProofExample

_COMPONENT = r"[^\W\d][\w'!?]*"
#: A dotted identifier, or a field of the preceding term. The label of a branch is none, though it names a constructor.
_IDENTIFIER = re.compile(rf"(?<![\w'!?])(?<!\s\| )(?<!\bcase )\.?{_COMPONENT}(?:\.{_COMPONENT})*")
_TOKEN = re.compile(rf"{_IDENTIFIER.pattern}|\S")
_BINDER = re.compile(r"[({⦃]([\w' ]+) :(?!=)")
#: Longer statements are aligned by their last tokens, since alignment takes quadratic time.
_MAX_TOKEN_COUNT = 150


class Analogy:
    def __init__(
        self,
        example: ProofExample,
        declaration: str,
        statement: str,
        get_spellings: Callable[[Sequence[str]], Mapping[str, str]],
    ) -> None:
        """`declaration` and `statement` are those of the hole's theorem. `get_spellings` omits unknown names."""
        self.example = example
        self._old_binders, self._new_binders = _find_binders(example.statement), _find_binders(statement)
        old_tokens, new_tokens = (_TOKEN.findall(text)[-_MAX_TOKEN_COUNT:] for text in (example.statement, statement))
        self._identifiers = {
            old: new
            for old, new in align_sequences(old_tokens, new_tokens).items()
            if _IDENTIFIER.fullmatch(old) and _IDENTIFIER.fullmatch(new)
        }
        constants = [
            (old.rpartition(".")[2], new.rpartition(".")[2])
            for old, new in self._identifiers.items()
            if old not in self._old_binders and len(old.rpartition(".")[2]) > 2
        ]
        substitution = NameSubstitution(example.name, declaration, constants)
        text = "\n".join([example.proof, *example.tactics])
        identifiers = set(_IDENTIFIER.findall(text))
        # A namespace may be a declaration too, as `Nat` is.
        components = {part for name in identifiers for part in name.split(".") if part[:1].islower()}
        components.update(name.rpartition(".")[2] for name in identifiers)
        cited = [name for name in example.cited if name.rpartition(".")[2] in components]
        variants = {name: list(substitution.iterate_variants(name)) for name in cited}
        spellings = get_spellings([variant for names in variants.values() for variant in names])
        #: By full name, the spelling at the hole of each cited declaration, and that of its analogue.
        self._originals = {name: spellings[name] for name in cited if name in spellings}
        self._analogues = {
            name: spelling
            for name in cited
            if (spelling := next(filter(None, map(spellings.get, variants[name])), None))
        }
        #: By each way to write a cited declaration, its full name.
        self._full_names = {
            name.split(".", index)[-1]: name for name in cited for index in range(name.count(".") + 1)
        } | {name: name for name in cited}
        # A recursive proof calls its own theorem.
        self._identifiers[example.name.rpartition(".")[2]] = declaration.rpartition(".")[2]

    def get_analogues(self) -> list[str]:
        """Those of the declarations that the example's proof cites."""
        return list(dict.fromkeys(self._analogues.values()))

    def adapt_text(self, text: str, local_names: Sequence[str], *, is_translated: bool) -> str:
        """A variable of the example's statement that is not among `local_names` gets a counterpart, or `_`."""
        spellings = self._analogues if is_translated else self._originals

        def adapt_field(field: str) -> str:
            return spellings.get(self._full_names.get(field, ""), field).rpartition(".")[2]

        def adapt_identifier(match: re.Match[str]) -> str:
            parts = match[0].split(".")
            head, length = parts[0], 1
            if head in self._old_binders:
                head = self._adapt_variable(head, local_names)
            elif head and head not in local_names:
                prefixes = ((".".join(parts[:count]), count) for count in range(len(parts), 0, -1))
                prefix, length = next((pair for pair in prefixes if pair[0] in self._full_names), (head, 1))
                counterpart = self._identifiers.get(prefix, prefix) if is_translated else prefix
                head = spellings.get(self._full_names.get(prefix, ""), counterpart)
                if counterpart != prefix and head == self._originals.get(self._full_names.get(prefix, "")):
                    head = counterpart
            return ".".join([head, *map(adapt_field, parts[length:])])

        return _IDENTIFIER.sub(adapt_identifier, text)

    def count_unknown_names(self, text: str, local_names: Sequence[str]) -> int:
        """Of the names in `text` that look like variables."""
        heads = {name.partition(".")[0] for name in _IDENTIFIER.findall(text)[1:]}
        unknown = heads.difference(local_names, self._full_names, ("", "_", "at", "by", "if", "fun", "rfl"))
        return sum(len(name) <= 3 for name in unknown)

    def _adapt_variable(self, name: str, local_names: Sequence[str]) -> str:
        by_position = dict(zip(reversed(self._old_binders), reversed(self._new_binders), strict=False))
        options = self._identifiers.get(name), name, by_position.get(name)
        return next((option for option in options if option and option in local_names), "_")


def _find_binders(statement: str) -> list[str]:
    """The names that the theorem binds before its colon."""
    names: list[str] = []
    depth = 0
    for index, character in enumerate(statement):
        if depth == 0 and character == ":":
            break
        if depth == 0 and (match := _BINDER.match(statement, index)):
            names += match[1].split()
        depth += (character in "([{⦃") - (character in ")]}⦄")
    return names
