"""Repairs one declaration, one error at a time. The changes that keep most of the existing proof are tried first."""

import contextlib
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from prover.lean.inspection import Inspector, Span
from prover.proof.tree import count_tokens
from prover.repair.checks import adds_banned_word, preserves_assumptions, preserves_syntax
from prover.repair.declaration import Declaration, EditedDeclaration, inspect_change
from prover.repair.edits import Change, compute_edit, shift_offset
from prover.repair.hole_solver import HoleSolver
from prover.repair.local_edits import LocalEdit, generate_local_edits
from prover.repair.names import (
    NameIndex,
    UnknownName,
    find_mismatched_lemma,
    find_suppressed_unknown_name,
    parse_unknown_name,
)
from prover.repair.refutation import StatementRefuter, raise_if_refuted
from prover.repair.step_insertion import StepInsertion
from prover.repair.templates import MAX_GOALS, HoleTemplate, generate_templates, get_removed_tactics, truncate_block
from prover.solver.job import HoleJob
from prover.text import TextEdit, apply_edits, split_words

# Each `_SHARE` is a multiple of the timeout for one error.
#: For one local edit, for one after which the rest of a slow proof may run, and until the last local edit starts.
_SHORT_EDIT_SHARE, _LONG_EDIT_SHARE, _LOCAL_EDITS_SHARE = 0.05, 3, 0.15
#: For replacing an unknown name, and for one template's step insertion and initial search.
_RENAMING_SHARE, _INSERTION_SHARE, _INITIAL_SEARCH_SHARE = 0.2, 0.06, 0.05
#: For replacing a lemma that has the wrong type.
_SIMILAR_LEMMA_SHARE = 0.15
#: Until the last initial search starts.
_FIRST_PASS_SHARE = 0.5
#: After a search succeeds: for minimizing its proof, and for step insertion in the remaining templates.
_MINIMIZATION_SHARE, _LATE_INSERTION_SHARE = 0.08, 0.12
#: The number of errors that may appear only after an earlier error is repaired.
_MAX_MASKED_ERRORS = 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RepairContext:
    """What the repairs of one declaration's errors share."""

    inspector: Inspector
    holes: HoleSolver
    names: NameIndex
    refuter: StatementRefuter
    original: Declaration
    #: The time that Lean took for `original`.
    elaboration_seconds: float


def repair_errors(context: RepairContext, cancellation: CancellationToken) -> Declaration:
    """The declaration without errors, or its version at the first error that has no repair.

    Raises `FalseStatementError` if the statement has a counterexample.
    """
    declaration = context.original
    for _ in range(len(declaration.errors) + _MAX_MASKED_ERRORS):
        if not declaration.errors or not (repaired := ErrorRepairer(context, declaration, cancellation).find_repair()):
            break
        declaration = repaired
    return declaration


@dataclass(frozen=True)
class _CheckedTemplate:
    template: HoleTemplate
    #: The result of `template.edit`, which removes the error and adds no other.
    declaration: Declaration


class ErrorRepairer:
    """Repairs `declaration.errors[0]`. A method that returns `Declaration | None` returns the repaired version."""

    def __init__(self, context: RepairContext, declaration: Declaration, cancellation: CancellationToken) -> None:
        self._context, self._declaration, self._cancellation = context, declaration, cancellation
        self._error = declaration.errors[0]
        # A slow declaration gets additional time for three elaborations.
        self._timeout_seconds = context.holes.options.timeout + 3 * context.elaboration_seconds
        self._deadline = time.monotonic() + self._timeout_seconds
        self._original_words = sorted(set(split_words(context.original.get_text(context.original.span))))
        self._inspections: dict[Change, EditedDeclaration | None] = {}
        unknown = parse_unknown_name(self._error)
        #: No inserted step can repair a reference to an unknown lemma.
        self._is_lemma_missing = unknown is not None and not unknown.is_hypothesis
        #: `None` once its replacements have been tested on a goal.
        self._unknown_name = unknown or find_suppressed_unknown_name(declaration, self._error)
        self._insertion_templates: set[HoleTemplate] = set()
        self._failing_block, index = next(iter(declaration.find_failing_steps(self._error)), ((self._error.span,), 0))
        self._failing_step = self._failing_block[min(index, len(self._failing_block) - 1)]
        #: The versions in which `_failing_step` succeeds and a later step fails.
        self._partial_repairs: list[Declaration] = []
        self._timed_out_edits: list[LocalEdit] = []
        #: The templates whose initial search found no proof.
        self._unproved_templates: list[_CheckedTemplate] = []

    def find_repair(self) -> Declaration | None:
        templates = generate_templates(self._declaration, self._error)
        if self._context.elaboration_seconds > _SHORT_EDIT_SHARE * self._timeout_seconds:
            # There is time for few elaborations, and a hole for a block's suffix is the most likely to elaborate.
            templates.sort(key=lambda template: not (template.truncation and template.weight == 1))
        return (
            self._try_local_edits()
            or self._try_similar_lemmas(templates)
            or self._try_shared_insertion(templates)
            or self._run_first_pass(templates)
            or next(filter(None, map(self._try_local_edit, self._timed_out_edits[:1])), None)
            # On a tie, deleting a name is preferred to replacing it, since the replacement has had no effect.
            or min(reversed(self._partial_repairs), key=_measure_remaining_work, default=None)
            or self._run_second_pass()
        )

    def _try_local_edits(self) -> Declaration | None:
        # A wrong edit can make `simp` or `grind` slow, so it gets a short timeout. Other steps fail immediately: a slow
        # elaboration then means that the edit is correct and the rest of the proof is running.
        words = split_words(self._declaration.get_text(self._failing_step))
        fails_fast = not any(word.startswith(("simp", "grind")) for word in words)
        for edit in generate_local_edits(self._declaration, self._error, self._context.names):
            share = _LONG_EDIT_SHARE if fails_fast and edit.is_implied_by_error else _SHORT_EDIT_SHARE
            self._cache_inspection(edit.change, share * self._timeout_seconds + 2 * self._context.elaboration_seconds)
            if edit.change not in self._inspections:
                self._timed_out_edits.append(edit)
            elif repaired := self._try_local_edit(edit):
                return repaired
            if self._remaining_seconds < (1 - _LOCAL_EDITS_SHARE) * self._timeout_seconds:
                break
        return None

    def _try_similar_lemmas(self, templates: Sequence[HoleTemplate]) -> Declaration | None:
        """If a lemma's statement has changed, one with a similar name often has the old statement."""
        lemma = find_mismatched_lemma(self._declaration, self._error)
        if not (lemma and lemma.span):
            return None
        enclosing = [t for t in templates if t.replaced_span and t.replaced_span.contains_span(lemma.span)]
        for checked in self._check_templates(enclosing[:2]):
            if insertion := self._create_insertion(checked.template, self._load_holes(checked.template)):
                return self._try_renamings(insertion, lemma, _SIMILAR_LEMMA_SHARE)
        return None

    def _try_shared_insertion(self, templates: Sequence[HoleTemplate]) -> Declaration | None:
        """Errors in several branches are often caused by one missing step before all of them."""
        other_spans = [] if self._is_lemma_missing else [error.span for error in self._declaration.errors[1:]]
        enclosing = [
            template
            for template in templates
            if template.truncation
            and template.replaced_span
            and any(map(template.replaced_span.contains_span, other_spans))
        ]
        for checked in self._check_templates(enclosing[:2]):
            if repaired := self._try_insertion(checked.template, self._load_holes(checked.template)):
                return repaired
        return None

    def _run_first_pass(self, templates: Sequence[HoleTemplate]) -> Declaration | None:
        """Tries step insertion and a short search for each template."""
        pending = self._check_templates(templates)
        for checked in pending:
            if self._context.refuter.is_due:
                self._test_statement()
            template = checked.template
            jobs = self._load_holes(template)
            if repaired := self._try_insertion(template, jobs):
                return repaired
            if self._partial_repairs and template.replaced_span:
                break
            if jobs and template.weight:
                # The first template is both the smallest change and the most likely to succeed.
                factor = (1 + template.weight) / 2 * (1 if self._unproved_templates else 2.5)
                if repaired := self._search_holes(
                    checked, jobs, factor * _INITIAL_SEARCH_SHARE * self._timeout_seconds
                ):
                    return self._find_smaller_repair(repaired, template, pending) or repaired
                self._unproved_templates.append(checked)
            if self._remaining_seconds < (1 - _FIRST_PASS_SHARE) * self._timeout_seconds and self._unproved_templates:
                break
        return None

    def _run_second_pass(self) -> Declaration | None:
        """Loading a template restarts its search, so only three templates share the remaining time."""
        self._test_statement()
        selected = sorted(self._unproved_templates, key=lambda checked: -checked.template.weight)[:3]
        for index, checked in enumerate(selected):
            if self._remaining_seconds <= 0:
                break
            share = checked.template.weight / sum(later.template.weight for later in selected[index:])
            jobs = self._load_holes(checked.template)
            if repaired := self._search_holes(checked, jobs, share * self._remaining_seconds):
                return repaired
        return None

    def _test_statement(self) -> None:
        # It may exceed the deadline, so that a short timeout reports the same reason as a long one.
        with self._limit_time(self._timeout_seconds) as token:
            self._context.refuter.test_statement(token)

    @property
    def _remaining_seconds(self) -> float:
        return self._deadline - time.monotonic()

    @contextlib.contextmanager
    def _limit_time(self, timeout_seconds: float) -> Iterator[CancellationToken]:
        """Suppresses the `Interrupted` of a timeout, but not that of `_cancellation`."""
        with self._cancellation.with_timeout(max(0, timeout_seconds)) as token, contextlib.suppress(Interrupted):
            yield token
        if self._cancellation.is_set():
            raise Interrupted

    def _cache_inspection(self, change: Change, timeout_seconds: float) -> None:
        """Adds `change` to `_inspections`, unless its elaboration exceeds `timeout_seconds`."""
        if change in self._inspections:
            return
        old, inspector = self._declaration, self._context.inspector
        with self._limit_time(timeout_seconds) as token:
            new = inspect_change(inspector, old, change, token, self._original_words, repairs_first_error=True)
            self._inspections[change] = new if preserves_syntax(old, new) else None
            logger.debug("%.1f s left: %s: %s", self._remaining_seconds, change, [e.first_line for e in new.errors])

    def _inspect_change(self, change: Change) -> EditedDeclaration | None:
        """`None` if the elaboration times out, or `preserves_syntax` is false."""
        self._cache_inspection(change, self._context.holes.options.timeout / 2 + 5 * self._context.elaboration_seconds)
        return self._inspections.setdefault(change, None)

    def _validate_change(self, change: Change) -> EditedDeclaration | None:
        """The result of `change`, unless it adds a banned word, a warning or an assumption. It may have errors."""
        if adds_banned_word(self._declaration, change, self._context.holes.options.banned_tactics):
            return None
        new = self._inspect_change(change)
        is_valid = new and not new.comparison.warning_count and preserves_assumptions(self._context.original, new)
        return new if is_valid else None

    def _try_change(self, change: Change) -> Declaration | None:
        new = self._validate_change(change)
        return new if new and not new.new_errors else None

    def _try_local_edit(self, edit: LocalEdit) -> Declaration | None:
        """The whole block must succeed, since `simp` accepts any lemma."""
        if not (new := self._validate_change(edit.change)):
            return None
        step_end = shift_offset(edit.change, self._failing_step.end)
        block_span = Span(self._failing_block[0].start, shift_offset(edit.change, self._failing_block[-1].end))
        if not new.new_errors and not any(block_span.start <= error.span.end <= block_span.end for error in new.errors):
            return new
        if edit.is_implied_by_error and all(e.span.start >= step_end or e.unsolved_goal_count for e in new.new_errors):
            self._partial_repairs.append(new)
        return None

    def _check_templates(self, templates: Iterable[HoleTemplate]) -> Iterator[_CheckedTemplate]:
        seen_edits: set[TextEdit] = set()
        for template in templates:
            if self._remaining_seconds <= 0:
                return
            if template.edit in seen_edits or not (new := self._inspect_change((template.edit,))):
                continue
            seen_edits.add(template.edit)
            errors = new.new_errors
            unsolved_count = errors[0].unsolved_goal_count if len(errors) == 1 else 0
            if template.truncation and template.replaced_span and 0 < unsolved_count < MAX_GOALS:
                # The removed steps closed several goals, and each needs a hole.
                template = truncate_block(self._declaration, *template.truncation, unsolved_count + 1, template.weight)
                new = self._inspect_change((template.edit,))
            if new and not new.new_errors:
                yield _CheckedTemplate(template, new)

    def _load_holes(self, template: HoleTemplate) -> list[HoleJob]:
        extra_tactics = get_removed_tactics(self._declaration, template)
        return self._context.holes.load_holes(self._declaration, template.edit, extra_tactics, self._cancellation)

    def _try_insertion(self, template: HoleTemplate, jobs: Sequence[HoleJob]) -> Declaration | None:
        """Keeps the text that `template` replaces, with another name in it or a new step before it."""
        if template in self._insertion_templates or not (insertion := self._create_insertion(template, jobs)):
            return None
        self._insertion_templates.add(template)
        unknown, repaired = self._unknown_name, None
        if (
            unknown
            and template.replaced_span
            and unknown.base_name in self._declaration.get_text(template.replaced_span)
        ):
            self._unknown_name = None
            repaired = self._try_renamings(insertion, unknown, _RENAMING_SHARE)
        if not repaired and not self._is_lemma_missing:
            with self._limit_time(min(self._remaining_seconds, _INSERTION_SHARE * self._timeout_seconds)) as token:
                repaired = next(filter(None, map(self._try_change, insertion.generate_insertions(token))), None)
        return repaired

    def _create_insertion(self, template: HoleTemplate, jobs: Sequence[HoleJob]) -> StepInsertion | None:
        if not template.replaced_span or len(jobs) != 1 or len(goals := jobs[0].hole.goals) != 1:
            return None
        replay_seconds = 0.3 + 3 * self._context.elaboration_seconds
        hole_context = self._context.holes.create_context(jobs[0])
        return StepInsertion(self._declaration, template, goals[0], hole_context, replay_seconds)

    def _try_renamings(self, insertion: StepInsertion, name: UnknownName, share: float) -> Declaration | None:
        with self._limit_time(min(self._remaining_seconds, share * self._timeout_seconds)) as token:
            changes = insertion.generate_renamings(name, self._context.names, token)
            results = (self._try_local_edit(LocalEdit(change, is_implied_by_error=True)) for change in changes)
            return next(filter(None, results), None)
        return None

    def _find_smaller_repair(
        self, repaired: Declaration, template: HoleTemplate, pending: Iterator[_CheckedTemplate]
    ) -> Declaration | None:
        """Inserting an earlier step is a smaller change than `repaired`, which has a new proof for `template`."""
        replaced_text = self._declaration.source.text[template.edit.start : template.edit.end]
        if self._is_lemma_missing or (not repaired.errors and count_tokens(replaced_text) <= 4):
            return None
        timeout_seconds = _LATE_INSERTION_SHARE * self._timeout_seconds
        self._deadline = min(self._deadline - timeout_seconds, time.monotonic() + timeout_seconds)
        for other in (checked.template for checked in pending):
            if other.truncation and (smaller := self._try_insertion(other, self._load_holes(other))):
                return smaller
        return None

    def _search_holes(
        self, checked: _CheckedTemplate, jobs: Sequence[HoleJob], timeout_seconds: float
    ) -> Declaration | None:
        holes, is_proved, proof_edits = self._context.holes, False, []
        with self._limit_time(min(self._remaining_seconds, timeout_seconds)) as token:
            is_proved = bool(jobs) and holes.prove_holes(jobs, token)
        logger.debug("%.1f s left: is_proved=%s: %s", self._remaining_seconds, is_proved, checked.template.edit)
        if not is_proved:
            for job in jobs:
                raise_if_refuted(job.counterexample)
            return None
        with self._limit_time(min(self._remaining_seconds / 2, _MINIMIZATION_SHARE * self._timeout_seconds)) as token:
            proof_edits = holes.minimize_proofs(jobs, token)
        new_text = apply_edits(checked.declaration.source.text, proof_edits)
        return self._try_change((compute_edit(self._declaration.source.text, new_text),))


def _measure_remaining_work(declaration: Declaration) -> tuple[int, int]:
    """The number of errors, and the length of the text after the first."""
    return len(declaration.errors), len(declaration.source.text) - declaration.errors[0].span.end
