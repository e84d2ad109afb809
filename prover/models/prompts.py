"""Prompt formats: how a model input is rendered, and how a reply is parsed into Lean text."""

import itertools
import re
import textwrap
from dataclasses import dataclass, replace

from prover.errors import ProverError
from prover.pantograph.goals import Goal
from prover.provers.validation import CLOSING_BRACKETS, get_bracket_depths

Message = dict[str, str]

_FIELD = re.compile(r"\{(goal|theorem|premises|header)\}")
_CODE_BLOCK = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)
#: Some chat templates write the opening tag themselves, so that the reply has only the closing one.
_REASONING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
_COMMENT = re.compile(r"/-.*?-/|--[^\n]*", re.DOTALL)
#: Up to the first binder: attributes, modifiers, the keyword, the name and its universe parameters.
_DECLARATION = re.compile(
    r"^(?:@\[.*?\] +|(?:private|protected|public|nonrec) +)*(?:theorem|lemma|example)\b"
    r"(?: +[^\s:({\[⦃]+(?:(?<=\.)\{.*?\})?)?",
    re.MULTILINE,
)
_MAX_ERROR_CHARACTERS = 1500


@dataclass(frozen=True)
class ModelInput:
    #: As Lean prints it.
    goal: str
    #: The text `theorem … := by`.
    theorem: str
    #: The most relevant first.
    premises: tuple[str, ...] = ()
    #: Earlier proofs of this goal, each with Lean's error.
    failures: tuple[tuple[str, str], ...] = ()
    #: The `import` and `open` commands before `theorem`, each followed by a blank line.
    header: str = ""
    #: The key of the embedded imports from which further premises may be retrieved.
    corpus: str = ""


@dataclass(frozen=True)
class PromptFormat:
    template: str
    #: Whether the prompt is sent as a user message, and the output is the reply's last code block.
    chat: bool = False
    #: The system message of a chat.
    system: str = ""
    #: The limits with which the model was trained or evaluated.
    max_prompt_tokens: int | None = None
    max_new_tokens: int | None = None
    #: Whether a premise is written `theorem <a>name</a> : statement`.
    tags_premises: bool = False

    @property
    def generates_proofs(self) -> bool:
        return "{theorem}" in self.template

    @property
    def has_header(self) -> bool:
        return "{header}" in self.template

    def with_system(self, system: str | None) -> PromptFormat:
        return self if system is None else replace(self, system=system)

    @staticmethod
    def from_prompt(prompt: str, chat: bool = False) -> PromptFormat:
        if prompt in PROMPT_FORMATS:
            return PROMPT_FORMATS[prompt]
        if "{goal}" not in prompt and "{theorem}" not in prompt:
            raise ProverError(
                f"`prompt` must be one of {', '.join(PROMPT_FORMATS)}, or a template with {{goal}} or {{theorem}}."
            )
        return PromptFormat(prompt, chat)

    def render_text(self, model_input: ModelInput) -> str:
        # The most relevant premise is closest to the goal.
        premises = "".join(f"{self._render_premise(premise)}\n\n" for premise in reversed(model_input.premises))
        fields = {
            "goal": model_input.goal,
            "theorem": model_input.theorem,
            "premises": premises,
            "header": model_input.header,
        }
        template = self.template if "{premises}" in self.template else "{premises}" + self.template
        return _FIELD.sub(lambda field: fields[field[1]], template)

    def render_messages(self, model_input: ModelInput) -> list[Message]:
        messages = [{"role": "system", "content": self.system}] if self.system else []
        messages.append({"role": "user", "content": self.render_text(model_input)})
        for proof, error in model_input.failures:
            previous_reply = f"```lean4\n{model_input.theorem}\n{textwrap.indent(proof, '  ')}\n```"
            excerpt = error[:_MAX_ERROR_CHARACTERS]
            request = f"Lean rejects that proof:\n\n{excerpt}\n\nGive a corrected proof in a lean4 fence."
            messages += [{"role": "assistant", "content": previous_reply}, {"role": "user", "content": request}]
        return messages

    def parse_reply(self, reply: str, *, is_complete: bool) -> list[str]:
        """Returns the tactics or the proof in `reply`. Unless `is_complete`, its last line is dropped."""
        reply = _REASONING.sub("", reply).replace("\r\n", "\n").replace("<a>", "").replace("</a>", "")
        reply = reply if is_complete else reply.rpartition("\n")[0]
        if self.chat and (code_blocks := _CODE_BLOCK.findall(reply + "\n```" * (reply.count("```") % 2))):
            reply = code_blocks[-1]
        reply = _COMMENT.sub("", reply.partition("```")[0])
        if self.chat and not self.generates_proofs:
            return [line.strip() for line in reply.split("\n") if line.strip()]
        block = _normalize_block(_extract_proof(reply) if self.generates_proofs else reply.lstrip(" "))
        return [block] if block else []

    def _render_premise(self, premise: str) -> str:
        name, _, statement = premise.partition(" ")
        return f"theorem <a>{name}</a> {statement}" if self.tags_premises else premise


# The wording of the prompts of DeepSeek-Prover-V2, Goedel-Prover-V2 and Kimina is what those models were trained on.
_PLAN_TEMPLATE = (
    "{premises}Complete the following Lean 4 code:\n\n```lean4\n{header}{theorem}\n  sorry\n```\n\n"
    "Before producing the Lean 4 code to formally prove the given theorem, provide a detailed proof plan outlining "
    "the main proof steps and strategies.\nThe plan should highlight key ideas, intermediate lemmas, and proof "
    "structures that will guide the construction of the final formal proof."
)
PROMPT_FORMATS = {
    "goal": PromptFormat("{goal}"),
    "llmstep": PromptFormat("[GOAL]{goal}[PROOFSTEP]"),
    "bfs": PromptFormat("{goal}:::"),
    "chat": PromptFormat("{premises}Complete the following Lean 4 code:\n\n```lean4\n{theorem}\n```", chat=True),
    "chat-tactics": PromptFormat(
        "{premises}Here is a Lean 4 goal:\n\n```lean4\n{goal}\n```\n\n"
        "Give up to eight alternatives for the next tactic, best first, one a line, in one lean4 fence.",
        chat=True,
    ),
    "reprover": PromptFormat("{goal}", max_prompt_tokens=2300, max_new_tokens=512, tags_premises=True),
    "leandojo": PromptFormat(
        "{goal}",
        chat=True,
        system="You write Lean 4 tactics. Reply to a goal with one tactic on one line, and no other text.",
        max_new_tokens=64,
    ),
    "deepseek-prover": PromptFormat(_PLAN_TEMPLATE, chat=True, max_new_tokens=8192),
    "goedel": PromptFormat(_PLAN_TEMPLATE, chat=True, max_new_tokens=32_768),
    "kimina": PromptFormat(
        "{premises}Think about and solve the following problem step by step in Lean 4.\n"
        "# Formal statement:\n```lean4\n{header}{theorem}\n```\n",
        chat=True,
        system="You are an expert in mathematics and Lean 4.",
        max_new_tokens=8192,
    ),
}
#: A pattern for the last component of a model's name, in lower case, and the model's format.
_MODEL_NAMES = {
    r"llmstep": "llmstep",
    r"bfs-prover": "bfs",
    r"reprover|leandojo.*tacgen": "reprover",
    # LeanDojo-v2's trainers write to `outputs-…` in its examples.
    r"leandojo|^outputs-": "leandojo",
    r"deepseek-prover-v2": "deepseek-prover",
    r"goedel-prover-v2": "goedel",
    r"kimina-prover": "kimina",
}


def find_model_format(model_name: str) -> PromptFormat | None:
    """The format of a published model, by its name on the Hub or on a server, or by its directory."""
    name = re.split(r"[/\\]", model_name.rstrip("/\\"))[-1].lower().replace("_", "-")
    return next((PROMPT_FORMATS[key] for pattern, key in _MODEL_NAMES.items() if re.search(pattern, name)), None)


def render_goal(goal: Goal) -> str:
    """Groups adjacent variables of one type, as Lean does, because models are trained on Lean's output."""
    lines = [f"case {goal.name}"] if goal.name else []
    for (type_text, value, _), group in itertools.groupby(goal.variables, lambda v: (v.t, v.v, v.v and v.name)):
        names = " ".join(variable.name or "_" for variable in group)
        lines.append(f"{names} : {type_text}" + (f" := {value}" if value else ""))
    return "\n".join([*lines, f"⊢ {goal.target}"])


def extract_goal(theorem: str) -> str:
    """The initial goal of the last `theorem … := by`, derived from the text alone."""
    text = re.sub(r"\s*:=\s*(by)?\s*(sorry)?\s*\Z", "", _DECLARATION.split(theorem)[-1])
    lines, start = list[str](), 0
    for index, depth in enumerate(get_bracket_depths(text)):
        if depth == 0 and text[index] == ":":
            return "\n".join([*lines, f"⊢ {text[index + 1 :].strip()}"])
        if depth == 0 and text[index] in CLOSING_BRACKETS:
            binder = text[start:index].strip()[1:]
            lines.append(binder if ":" in binder else f"inst✝ : {binder}" if text[index] == "]" else f"{binder} : _")
            start = index + 1
    return f"⊢ {text.strip()}"


def _extract_proof(code: str) -> str:
    """The proof of the last theorem in `code`, or all of `code` if it has no theorem."""
    if headers := list(_DECLARATION.finditer(code)):
        code = code[headers[-1].end() :]
        bracket_depths = get_bracket_depths(code)
        matches = [match for match in re.finditer(r":=(\s*by\b)?", code) if bracket_depths[match.start()] == 0]
        if not matches:
            return ""
        separator = next((match for match in matches if match[1]), matches[0])
        proof = code[separator.end() :]
        return proof.lstrip(" ") if separator[1] else f"exact {proof.strip()}"
    return re.sub(r"\A\s*by\b *", "", code)


def _normalize_block(text: str) -> str:
    return textwrap.dedent("\n".join(line.rstrip() for line in text.split("\n") if line.strip()))
