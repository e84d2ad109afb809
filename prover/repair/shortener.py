"""Replaces a finished proof, or parts of it, by fewer tokens that take no more heartbeats to check."""

import contextlib
import logging
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from prover.generators.context import SearchContext
from prover.lean.inspection import Inspector, Span
from prover.lean.profiling import Profiler
from prover.lean.tactic_cache import TacticCache
from prover.proof.tree import ProofTree, count_tokens
from prover.repair.action_space import ActionSpace
from prover.repair.chains import ChainSearch
from prover.repair.checks import adds_banned_word, preserves_assumptions, preserves_interface, preserves_syntax
from prover.repair.declaration import Declaration, inspect_change
from prover.repair.edits import compute_edit, extract_tactics, get_comments
from prover.repair.hole_solver import HoleSolver
from prover.repair.limited_runner import LimitedRunner
from prover.repair.segments import Segment, count_code_tokens, count_proof_tokens, generate_segments
from prover.repair.squeeze import squeeze_grind
from prover.repair.trimming import generate_trimming_edits
from prover.script.layout import get_layouts
from prover.script.minimize import ProofMinimizer
from prover.script.render import Script, render_script
from prover.search.interface import Search
from prover.solver.job import HoleJob
from prover.solver.suggestion import count_script_tokens
from prover.text import SourceText, TextEdit, apply_edits

#: The heartbeats for each token of the proof that a round gives to chains, to trimming and to the general search.
_ROUNDS = ((30, 30, 0), (100, 60, 40), (200, 100, 100))
_FINAL_TRIMMING_HEARTBEATS_PER_TOKEN = 100
#: A longer proof gets the budgets of this many tokens, so that each stage runs before the timeout.
_MAX_BUDGET_TOKEN_COUNT = 120
_MIN_SEARCH_HEARTBEATS, _MINIMIZATION_HEARTBEATS = 300, 2000
#: The cost of a request apart from its tactic.
_REQUEST_HEARTBEATS = 10
#: A new script must have at most this share of the tokens that it replaces, or it is not worth reviewing.
_MAX_TOKEN_RATIO = 0.85
MIN_TOKEN_COUNT = 5
#: A stage that has an edit continues up to this multiple of the declaration's heartbeats, to amortize the check.
_BATCH_FACTOR = 4
#: A segment of this length has the largest expected gain from a chain.
_BEST_TOKEN_COUNT = 80
#: A script that runs alone has empty caches, and so may exceed its segment's heartbeats by this factor and summand.
_ISOLATION_FACTOR, _ISOLATION_HEARTBEATS = 1.25, 5
#: With this as its body, a theorem becomes available to `dsimp`.
_REFLEXIVITY_TERM = re.compile(r"\(?[\w.]*re?fl\b")

logger = logging.getLogger(__name__)

#: It appends edits of `ProofShortener.declaration` to its list, for about the given heartbeats.
type _Stage = Callable[[list[TextEdit], float], None]


class ProofShortener:
    """Each stage tests its edits on the goals of single segments. The whole declaration then decides."""

    def __init__(self, inspector: Inspector, holes: HoleSolver, original: Declaration, job: HoleJob) -> None:
        """`job` is the hole that `HoleSolver.load_proof_hole` returned for `original.proofs[0]`."""
        self._inspector, self._holes, self._original, self._hole = inspector, holes, original, job.hole
        self._context = holes.create_context(job)
        self._lean, self._cache = self._context.runner.lean, TacticCache(self._context.runner, CancellationToken())
        #: Of the general searches and of the measurements, which bypass `_cache`.
        self._uncached_heartbeats = 0.0
        self._profiler = Profiler(self._lean, job.hole, original.span.start)
        self._search_context = SearchContext(job.hole.goals[0], self._context)
        #: The shortest version so far. It is valid at any time, also after an exception.
        self.declaration = original
        self.heartbeats = self.original_heartbeats = self._statement_heartbeats = 0
        #: By the text of each version, the longest first.
        self._segments: dict[str, list[Segment]] = {}
        #: The searches use the goals of every version.
        self._profile_releases = contextlib.ExitStack()
        #: By the key of a segment's goal. They keep the lemmas of the first version that had this goal.
        self._action_spaces: dict[str, ActionSpace] = {}
        self._chain_searches: dict[str, ChainSearch] = {}
        self._general_searches: dict[str, Search] = {}
        #: Each trimming edit that has been tested, as its goal's key, its line up to its end, and its text.
        self._tested_edits: set[tuple[str, str, str]] = set()

    def shorten_proof(self, cancellation: CancellationToken) -> None:
        """Returns early once `cancellation` is set, or at the timeout."""
        start_time, profile_command = time.monotonic(), self._profiler.profile_command
        with contextlib.suppress(Interrupted), self._profile_releases:
            self.heartbeats = self.original_heartbeats = profile_command(self._original.source, cancellation).heartbeats
            # A slow declaration gets additional time for three elaborations.
            timeout_seconds = self._holes.options.timeout + 3 * (time.monotonic() - start_time)
            self._statement_heartbeats = profile_command(self._hole.source, cancellation).heartbeats
            with cancellation.with_timeout(timeout_seconds) as token:
                self._cache.cancellation = token
                for budgets in _ROUNDS:
                    stages = (self._search_chains, self._trim_proof, self._search_proofs)
                    for stage, heartbeats_per_token in zip(stages, budgets, strict=True):
                        self._run_stage(stage, heartbeats_per_token, cancellation)
                # A step that was needed before the other edits may be unneeded now.
                self._tested_edits.clear()
                self._run_stage(self._trim_proof, _FINAL_TRIMMING_HEARTBEATS_PER_TOKEN, cancellation)

    @property
    def _spent_heartbeats(self) -> float:
        cached_heartbeats = self._cache.heartbeats + _REQUEST_HEARTBEATS * self._cache.run_count
        return cached_heartbeats + self._uncached_heartbeats + self._lean.get_query_heartbeats()

    def _run_stage(self, stage: _Stage, heartbeats_per_token: int, cancellation: CancellationToken) -> None:
        """Repeats `stage` while it proposes edits. `cancellation` has no timeout, so that its last edits count."""
        budget = heartbeats_per_token * min(_MAX_BUDGET_TOKEN_COUNT, count_proof_tokens(self.declaration))
        end_heartbeats = self._spent_heartbeats + budget
        while (remaining_heartbeats := end_heartbeats - self._spent_heartbeats) > 0:
            edits = list[TextEdit]()
            with contextlib.suppress(Interrupted):
                stage(edits, remaining_heartbeats)
            logger.debug("%s proposes %s", stage.__name__, edits)
            self._accept_edits(self.declaration.source.text, [], edits, cancellation)
            if self._cache.cancellation.is_set():
                raise Interrupted
            if not edits:
                return

    def _accept_edits(
        self, text: str, accepted: list[TextEdit], edits: Sequence[TextEdit], cancellation: CancellationToken
    ) -> None:
        """Adds those of `edits` to `accepted` that the declaration allows, and finds them by bisection."""
        if edits and self._try_text(apply_edits(text, [*accepted, *edits]), cancellation):
            accepted += edits
        elif len(edits) > 1:
            for half in (edits[: len(edits) // 2], edits[len(edits) // 2 :]):
                self._accept_edits(text, accepted, half, self._cache.cancellation)

    def _get_segments(self) -> list[Segment]:
        declaration = self.declaration
        if declaration.source.text not in self._segments:
            steps = (step for block in declaration.blocks for step in block)
            profile = self._profiler.profile_command(declaration.source, self._cache.cancellation, steps)
            self._profile_releases.callback(self._profiler.release_profile, profile)
            segments = self._add_whole_proof(list(generate_segments(declaration, profile)))
            self._segments[declaration.source.text] = sorted(segments, key=lambda segment: -segment.token_count)
        return self._segments[declaration.source.text]

    def _get_max_heartbeats(self, segment: Segment) -> float:
        """The limit for a script that replaces `segment`. It may use the heartbeats that other edits have saved."""
        saved_heartbeats = self.original_heartbeats - self.heartbeats
        return _ISOLATION_FACTOR * max(0, segment.heartbeats + saved_heartbeats) + _ISOLATION_HEARTBEATS

    def _get_action_space(self, segment: Segment) -> ActionSpace:
        if segment.goal.key not in self._action_spaces:
            space = ActionSpace(self.declaration, segment.span, self._search_context, self._cache)
            self._action_spaces[segment.goal.key] = space
        return self._action_spaces[segment.goal.key]

    def _search_chains(self, edits: list[TextEdit], budget: float) -> None:
        """The searches of all segments share one queue. The first edit lowers `budget`, so that it is checked soon."""
        start_heartbeats, searches = self._spent_heartbeats, dict[Segment, ChainSearch]()
        for segment in self._get_segments():
            if segment.token_count >= MIN_TOKEN_COUNT:
                if (key := segment.goal.key) not in self._chain_searches:
                    self._chain_searches[key] = ChainSearch(segment.goal, self._get_action_space(segment), self._cache)
                searches[segment] = self._chain_searches[key]
        offsets = {s: _get_priority_offset(s.token_count, self._get_max_heartbeats(s)) for s in searches}
        while searches and self._spent_heartbeats - start_heartbeats < budget:
            segment = min(searches, key=lambda segment: searches[segment].priority + offsets[segment])
            if searches[segment].priority == math.inf:
                return
            limits = _MAX_TOKEN_RATIO * segment.token_count, self._get_max_heartbeats(segment)
            if script := searches[segment].run_step(*limits):
                # Branches with equal goals share a search.
                for other in (other for other in searches if other.goal.key == segment.goal.key):
                    if count_script_tokens(script) < other.token_count and not _overlaps_edit(other.span, edits):
                        edits.append(self._create_edit(other, script))
                searches = {s: search for s, search in searches.items() if not _overlaps_edit(s.span, edits)}
                budget = min(budget, _BATCH_FACTOR * self.heartbeats)

    def _search_proofs(self, edits: list[TextEdit], budget: float) -> None:
        """The segments divide `budget` by their squared lengths."""
        total = sum(segment.token_count**2 for segment in self._get_segments())
        for segment in self._get_segments():
            share = budget * segment.token_count**2 / total
            is_open = share >= _MIN_SEARCH_HEARTBEATS and not _overlaps_edit(segment.span, edits)
            if is_open and (script := next(self._generate_scripts(segment, share), None)):
                edits.append(self._create_edit(segment, script))

    def _generate_scripts(self, segment: Segment, budget: float) -> Iterator[Script]:
        """The proofs that the search for holes finds, if they are shorter and fast enough."""
        cancellation, max_heartbeats = self._cache.cancellation, self._get_max_heartbeats(segment)
        runner = LimitedRunner(self._lean, self._holes.options, max_heartbeats)
        if not (search := self._general_searches.get(segment.goal.key)):
            space = self._get_action_space(segment)
            extra_tactics = [*self._context.extra_tactics, *space.create_lemma_tactics()]
            context = replace(self._context, runner=runner, extra_tactics=extra_tactics)
            search = self._general_searches[segment.goal.key] = self._holes.prover.search_hole(segment.goal, context)
        minimizer = ProofMinimizer(runner, cancellation, _MINIMIZATION_HEARTBEATS)
        end_heartbeats = search.heartbeats + budget
        while True:
            start_heartbeats = search.heartbeats
            proof = search.find_next_proof(cancellation, end_heartbeats)
            self._uncached_heartbeats += search.heartbeats - start_heartbeats
            if proof is None:
                return
            if proof.is_unconditional:
                proof = minimizer.minimize(proof) if search.is_minimizable else proof
                for version in (proof, squeeze_grind(self._cache, proof)):
                    script = _render_shortest(version)
                    is_short = count_script_tokens(script) <= _MAX_TOKEN_RATIO * segment.token_count
                    if is_short and self._closes_goal(segment, "\n".join(script)):
                        yield script

    def _closes_goal(self, segment: Segment, tactics: str) -> bool:
        result = self._cache.run_tactic(segment.goal, tactics, self._get_max_heartbeats(segment))
        return result.status == "ok" and not result.goals

    def _trim_proof(self, edits: list[TextEdit], budget: float) -> None:
        """The edits that remove the most tokens for each heartbeat of their test come first."""
        declaration, end_heartbeats = self.declaration, self._spent_heartbeats + budget
        text, segments = declaration.source.text, [segment for segment in self._get_segments() if segment.block]
        candidates = []
        for edit in generate_trimming_edits(declaration):
            span = Span(edit.start, edit.end)
            gain = count_tokens(declaration.get_text(span)) - count_tokens(edit.text)
            segment = next((segment for segment in reversed(segments) if segment.steps_span.contains_span(span)), None)
            if gain > 0 and all(comment in edit.text for comment in get_comments(declaration, span)):
                candidates.append(((segment.heartbeats if segment else self.heartbeats) / gain, edit, segment))
        for _, edit, segment in sorted(candidates, key=lambda candidate: candidate[0]):
            line_start = text.rfind("\n", 0, edit.start) + 1
            key = segment.goal.key if segment else "", text[line_start : edit.end], edit.text
            if self._spent_heartbeats > end_heartbeats:
                return
            if key not in self._tested_edits and not _overlaps_edit(Span(edit.start, edit.end), edits):
                self._tested_edits.add(key)
                if self._test_edits(segment, [*edits, edit]):
                    edits.append(edit)

    def _test_edits(self, segment: Segment | None, edits: Sequence[TextEdit]) -> bool:
        """Whether `segment`, or else the declaration, still compiles within its heartbeats."""
        source = self.declaration.source
        if segment is None:
            edited = SourceText(apply_edits(source.text, edits))
            return self._measure_text(edited, self._cache.cancellation) is not None
        first_step, limit = segment.block[segment.indices.start], self._get_max_heartbeats(segment)
        if len(segment.indices) > 1 and first_step.contains_span(Span(edits[-1].start, edits[-1].end)):
            old, new = (
                self._cache.run_tactic(segment.goal, extract_tactics(source, first_step, applied), limit)
                for applied in ([], edits)
            )
            if new.status != "ok":
                return False
            # With the same goals, the other steps need not run.
            has_same_goals = old.status == "ok" and [goal.key for goal in old.goals] == [goal.key for goal in new.goals]
            if has_same_goals and new.heartbeats <= old.heartbeats:
                return True
        return self._closes_goal(segment, extract_tactics(source, segment.steps_span, edits))

    def _add_whole_proof(self, segments: list[Segment]) -> list[Segment]:
        """It replaces the segment of a top-level `by`, and is the only one for a term or for equations."""
        declaration = self.declaration
        if len(declaration.proofs) > 1 or len(self._hole.goals) > 1:
            return segments
        span, heartbeats = declaration.proofs[0], self.heartbeats - self._statement_heartbeats
        whole = Segment(span, self._hole.goals[0], heartbeats, count_code_tokens(declaration, span))
        for segment in segments:
            if declaration.get_text(Span(span.start, segment.span.start)).split() in ([":=", "by"], ["by"]):
                whole = replace(whole, token_count=segment.token_count, block=segment.block, indices=segment.indices)
                return [whole, *(other for other in segments if other is not segment)]
        return [whole, *segments]

    def _create_edit(self, segment: Segment, script: Script) -> TextEdit:
        """The segment's comments move above `script`. A top-level `by` stays, unless the proof becomes a term."""
        base = self.declaration
        if segment.block and not (len(script) == 1 and script[0].startswith("exact ")):
            segment = replace(segment, span=segment.steps_span)
        lines = (*get_comments(base, segment.span), *script)
        if segment.span not in base.proofs or segment.goal not in self._hole.goals:
            hole = replace(
                self._hole, source=base.source, start=segment.span.start, end=segment.span.end, kind="tactic"
            )
            return get_layouts(hole, lines)[0]
        layout = next(
            edit
            for edit in get_layouts(self._hole, lines)
            if self._hole.kind == "tactic" or not _REFLEXIVITY_TERM.match(edit.text)
        )
        return compute_edit(base.source.text[: base.span.end], apply_edits(self._hole.source.text, [layout]))

    def _measure_text(self, source: SourceText, cancellation: CancellationToken) -> int | None:
        """The declaration's heartbeats in `source`, or `None` if it has an error or is slower than the original."""
        profile = self._profiler.profile_command(source, cancellation)
        self._uncached_heartbeats += profile.heartbeats
        logger.debug("%s, and the original has %s heartbeats", profile, self.original_heartbeats)
        return None if profile.has_errors or profile.heartbeats > self.original_heartbeats else profile.heartbeats

    def _try_text(self, text: str, cancellation: CancellationToken) -> bool:
        """Makes `text` the current version, if it is valid, shorter, and no slower than the original."""
        source, original = SourceText(text), self._original
        change = [compute_edit(original.source.text, text)]
        if adds_banned_word(original, change, self._holes.options.banned_tactics):
            return False
        if (heartbeats := self._measure_text(source, cancellation)) is None:
            return False
        new = inspect_change(self._inspector, original, change, cancellation)
        is_valid = not new.errors and preserves_syntax(original, new) and preserves_assumptions(original, new)
        is_shorter = count_proof_tokens(new) < count_proof_tokens(self.declaration)
        if not (is_valid and is_shorter and preserves_interface(original, new)):
            logger.debug("The version is rejected. Its warnings: %s", new.warnings)
            return False
        self.declaration, self.heartbeats = new, heartbeats
        return True


def _get_priority_offset(token_count: int, max_heartbeats: float) -> float:
    """The logarithm of the expected cost of a tactic on a segment, over the expected gain."""
    return math.log((90 + min(max_heartbeats, 600)) * (1 / token_count + token_count / _BEST_TOKEN_COUNT**2))


def _overlaps_edit(span: Span, edits: Sequence[TextEdit]) -> bool:
    return any(edit.start < span.end and span.start < edit.end for edit in edits)


def _render_shortest(proof: ProofTree) -> Script:
    return min((render_script(proof, alternatives=style) for style in (False, True)), key=count_script_tokens)
