import LspProver.Syntax
import LspProver.Tactic

/-! `text.outline`: parses a tactic block into its tactics and their nested blocks. Spans are in bytes. -/
open Lean

namespace LspProver.Feature.Outline

/-- The outermost subtrees that prove a separate goal, and so can be replaced by `?_`. An empty block has no span. -/
private partial def findBranches (stx : Syntax) : Array Syntax :=
  if [``Parser.Term.byTactic, ``Parser.Term.byTactic', ``Parser.Tactic.tacticSeq].contains stx.getKind then
    #[stx].filter (·.getRange?.isSome)
  else if stx.isOfKind choiceKind then findBranches stx[0]
  else stx.getArgs.flatMap findBranches

private partial def getOutline (stx : Syntax) : Json :=
  let block := (stx.find? (getBlockIndex? · |>.isSome)).getD .missing
  let steps := (getBlockTactics block).map fun tactic => json% {
    span: $(getSpan? tactic), isFocusing: $(isFocusingTactic tactic),
    branches: $((findBranches tactic).map getOutline) }
  json% { span: $(getSpan? stx), steps: $steps }

private def outlineText (request : Request) : IO Json := do
  let text ← request.get String "text"
  (← request.getState).run request.cancel do return getOutline (← ofExcept (← parseTactics text))

def commands : Commands := [("text.outline", outlineText)]

end LspProver.Feature.Outline
