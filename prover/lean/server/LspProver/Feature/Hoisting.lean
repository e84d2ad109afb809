import LspProver.Buffer
import LspProver.Symbols

/-! `goal.binders` and `buffer.commandStart`, for moving lemmas above a declaration. -/
open Lean Meta

namespace LspProver.Feature.Hoisting

/-- Each hypothesis of the goal as a binder. A `let` variable loses its value. -/
private def getBinders (_ : Request) (_ : MVarId) : MetaM Json := do
  let all ← getHypotheses
  let binders ← all.mapM fun decl => do
    let type ← instantiateMVars decl.type
    let kind ← if (← isClass? type).isSome then pure "instance" else if type.isSort then pure "type"
      else if ← isProp type then pure "proof" else pure "value"
    return json% {
      name: $(← printUserName decl), type: $((← ppExpr type).pretty 100000), kind: $kind,
      dependencies: $(← (all.filter (type.containsFVar ·.fvarId)).mapM printUserName) }
  return json% { binders: $binders }

/-- The start of the command that contains `offset`, including its docstring and attributes. -/
private def getCommandStart (request : Request) (buffer : Buffer) : IO Json := do
  return json% { start: $(((← buffer.findCommand (← request.get Nat "offset")).stx.getPos?.getD 0).byteIdx) }

def commands : Commands :=
  [("goal.binders", withFirstGoal getBinders), ("buffer.commandStart", withBuffer getCommandStart)]

end LspProver.Feature.Hoisting
