"""Retrieval-augmented generation: an encoder selects the premises for the prompt."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from prover.cancellation import CancellationToken
from prover.errors import ProverError
from prover.generators.context import GoalContext, HoleContext, SearchContext
from prover.lean.client import LeanClient
from prover.lean.tactic_runner import TacticRunner
from prover.models.corpus import Corpus, compute_corpus_key
from prover.models.hf import HFProver, resolve_checkpoint
from prover.models.inference import Candidate, RequestControl
from prover.models.prompts import ModelInput, PromptFormat
from prover.pantograph.client import Client
from prover.pantograph.goals import GoalState
from prover.pantograph.server import Server
from prover.premises.environment_cache import EnvironmentCache
from prover.premises.imports import Imports

_DEFAULT_RETRIEVER = "sentence-transformers/all-MiniLM-L6-v2"
_LEANDOJO_PATHS = ("ret_ckpt_path", "gen_ckpt_path", "indexed_corpus_path")


class RetrievalProver(HFProver):
    """The encoder selects `top_k` of all visible lemmas.

    Until the imports are embedded, or without `embed_imports`, it sees only the best `pool` of the imported ones.
    """

    def __init__(
        self,
        *paths: str | os.PathLike[str],
        top_k: int = 8,
        pool: int = 64,
        embed_imports: bool = True,
        **arguments: Any,
    ) -> None:
        """`paths` are `ckpt_path` and `retriever_path`, or LeanDojo's three paths. Each may be a keyword instead."""
        is_leandojo = len(paths) > 2 or not arguments.keys().isdisjoint(_LEANDOJO_PATHS)
        names = _LEANDOJO_PATHS if is_leandojo else ("ckpt_path", "retriever_path")
        if len(paths) > len(names) or not arguments.keys().isdisjoint(names[: len(paths)]):
            raise TypeError(f"RetrievalProver takes each of {', '.join(names)} once")
        arguments |= dict(zip(names, paths, strict=False))
        if is_leandojo:
            # The premises come from Lean's environment at the goal, so no corpus is read.
            arguments.pop("indexed_corpus_path", None)
            arguments["ckpt_path"] = arguments.pop("gen_ckpt_path", None)
        retriever_path = arguments.pop("ret_ckpt_path" if is_leandojo else "retriever_path", None) or _DEFAULT_RETRIEVER
        if not arguments.get("ckpt_path"):
            raise TypeError("RetrievalProver needs `ckpt_path` or `gen_ckpt_path`")
        super().__init__(**arguments)
        if not 1 <= top_k <= pool:
            raise ProverError("`top_k` must be at least 1, and at most `pool`.")
        self.retriever_path, self.top_k, self.pool = resolve_checkpoint(retriever_path), top_k, pool
        self.embed_imports = embed_imports
        self._search_context: SearchContext | None = None
        self._corpora: dict[str, Corpus] = {}

    def load_model(self) -> PromptFormat:
        prompt_format = super().load_model()
        self._process.call_method("load_encoder", name=self.retriever_path)
        return prompt_format

    def retrieve_premises(self, goal: str, statements: Sequence[str], corpus: str = "") -> list[str]:
        """The `top_k` statements that are most similar to `goal`, best first."""
        self.inference_client.start_loading().result()
        arguments = {"goal": goal, "statements": list(statements), "corpus": corpus, "count": self.top_k}
        return list(self._process.call_method("encoder.rank_statements", **arguments))

    def generate_candidates(self, model_input: ModelInput, control: RequestControl) -> list[Candidate]:
        retrieved = self.retrieve_premises(model_input.goal, model_input.premises, model_input.corpus)
        return super().generate_candidates(replace(model_input, premises=tuple(retrieved)), control)

    def add_premises(
        self, model_input: ModelInput, context: GoalContext, cancellation: CancellationToken
    ) -> ModelInput:
        search, ranking = context.search, context.search.get_ranking(cancellation)
        print_file_lemmas = partial(context.lean.get_statements, search.root, ranking.get_file_names(), cancellation)
        statements = search.compute_once("file statements", print_file_lemmas)
        if self.embed_imports and (corpus := self._embed_imports(ranking.imports, context.lean)).is_complete:
            return replace(model_input, premises=tuple(statements), corpus=corpus.key)
        names = [p.name for p in context.rank_premises(cancellation).select_premises(self.pool) if p.module]
        imported = context.lean.get_statements(context.goal, names, cancellation)
        return replace(model_input, premises=(*statements, *imported))

    def index_imports(self, server: Server) -> None:
        """Blocks until every lemma that `server` imports is embedded, or `server` is closed."""
        self._embed_imports(Imports.load(server.connection), server.connection).wait_for_embedding()

    def _embed_imports(self, imports: Imports, lean: LeanClient) -> Corpus:
        self.inference_client.start_loading().result()
        key = compute_corpus_key(imports)
        corpus = self._corpora.get(key) or self._corpora.setdefault(key, Corpus(key, imports, self._process))
        corpus.start_embedding(lean)
        return corpus

    def _add_state_premises(self, model_input: ModelInput, state: GoalState, goal_id: int) -> ModelInput:
        if self._search_context is None:
            return model_input
        goal = self._search_context.hole.runner.lean.focus_goals(state.state_id)[goal_id]
        context = GoalContext.query(goal, (), self._search_context, CancellationToken())
        return self.add_premises(model_input, context, CancellationToken())

    def _search_state(self, server: Client, root: GoalState, verbose: bool) -> tuple[list[str] | None, int]:
        if not isinstance(server, Server):
            raise ProverError("RetrievalProver needs `prover.Server`: Pantograph's cannot list premises.")
        lean = server.connection
        environment = EnvironmentCache(lean)
        self._search_context = SearchContext(
            lean.focus_goals(root.state_id)[0], HoleContext(TacticRunner(lean), environment)
        )
        try:
            return super()._search_state(server, root, verbose)
        finally:
            self._search_context = None
