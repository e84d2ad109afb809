import LspProver.Symbols

/-! `goal.statements`, `goal.text` and `goal.source`: pretty-printed lemmas and goals, and a goal's file. -/
open Lean Meta

namespace LspProver.Feature.Statements

/-- Each lemma as `name : type`, with its shortest name at the goal. Inaccessible lemmas are omitted. -/
private def printStatements (request : Request) (_ : MVarId) : MetaM Json := do
  let printed ← (← request.get (Array String) "names").filterMapM fun text => do
    let some info := (← getEnv).find? text.toName | return none
    let some name ← getShortestName? info.name | return none
    -- Outside the goal's context, a statement prints the same for every goal, and its embedding is reused.
    return some s!"{name} : {← withLCtx {} {} (printExpr info.type)}"
  return json% { statements: $printed }

private def printGoal (_ : Request) (goal : MVarId) : MetaM Json :=
  return json% { text: $((← ppGoal goal).pretty) }

/-- The state's file, the position of the byte `offset` in it, and its imports and open namespaces. -/
private def describeSource (request : Request) : IO Json := do
  let offset := (← request.get? Nat "offset").getD 0
  (← request.getState).run request.cancel do
    let opened := (← getOpenDecls).reverse.filterMap fun | .simple name _ => some name | _ => none
    let enclosing := ((← getCurrNamespace).components.scanl (· ++ ·) Name.anonymous).drop 1
    return json% {
      fileName: $(← getFileName), position: $((← getFileMap).toPosition ⟨offset⟩),
      imports: $(((← getEnv).header.imports.toList.map (·.module)).eraseDups.erase `Init),
      namespaces: $((opened ++ enclosing).eraseDups) }

def commands : Commands := [
  ("goal.statements", withFirstGoal printStatements), ("goal.text", withFirstGoal printGoal),
  ("goal.source", describeSource)]

end LspProver.Feature.Statements
