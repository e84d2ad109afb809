import LspProver.Print

/-!
Normalizes goals for search: every hypothesis has an accessible name, and equal goals have equal keys. Generated names
are reported, so that a script can introduce those that it uses.
-/
open Lean Meta

namespace LspProver

private def getBaseName (decl : LocalDecl) : MetaM String := do
  let .str _ name := decl.userName.eraseMacroScopes | return "x"
  if ← isProp decl.type then
    return if name.startsWith "ih" || name.endsWith "_ih" then "ih" else "h"
  let isValid := !name.startsWith "_" && name.all isIdRest && name.any isIdFirst
  return if isValid && !isKeyword (← getEnv) name then name else "x"

/-- Names the inaccessible hypotheses, as `rename_i` counts them, and returns the new names. -/
private def nameHypotheses (goal : MVarId) : MetaM (Array String) := goal.withContext do
  let mut lctx ← getLCtx
  let all ← getHypotheses
  let inaccessible := all.filter fun decl =>
    decl.userName.hasMacroScopes || all.any fun later =>
      later.index > decl.index && later.userName == decl.userName
  let mut names := #[]
  for decl in inaccessible do
    let baseName ← getBaseName decl
    let mut name := baseName
    let mut count := 0
    while lctx.usesUserName (.mkSimple name) do
      count := count + 1
      name := s!"{baseName}{count}"
    lctx := lctx.setUserName decl.fvarId (.mkSimple name)
    names := names.push name
  goal.modifyLCtx fun _ => lctx
  return names

/-- A goal's names and types, with each free variable replaced by its index in the local context. -/
private def abstractGoal (goal : MVarId) : MetaM (Array (Name × Expr)) := goal.withContext do
  let fvars := (← getLCtx).getFVars
  let mut parts := #[(Name.anonymous, ← goal.getType)]
  for decl in ← getHypotheses do
    parts := parts ++ (#[decl.type] ++ decl.value?.toArray).map (decl.userName, ·)
  parts.mapM fun (name, e) => return (name, (← instantiateMVars e).cleanupAnnotations.abstract fvars)

/-- Stores a single-goal state for `goal`, and returns its metadata without pretty-printing. -/
def storeGoal (state : ProofState) (goal : MVarId) (renamed : Array String) : MetaM Json := do
  let parts ← abstractGoal goal
  let key := parts.foldl (fun key (name, e) => mixHash key (mixHash (hash name) (hash e))) 7
  let size ← parts.foldlM (fun size (_, e) => return size + (← e.numObjs)) 0
  let env ← getEnv
  let tag := match (← goal.getTag).eraseMacroScopes with | .str _ last => printName env (.mkSimple last) | _ => ""
  let names ← goal.withContext do (← getHypotheses).mapM printUserName
  -- By proof irrelevance, goals that share only metavariables for proofs are independent.
  let hasMetavariables ← parts.anyM fun (_, e) => do
    (← getMVarsNoDelayed e).anyM fun id => id.withContext (not <$> isProof (.mvar id))
  return json% {
    stateId: $(← ({ state with goals := [goal] }).store), key: $(toString key), size: $size,
    tag: $tag, names: $names, renamed: $renamed, hasMetavariables: $hasMetavariables }

/-- Names the hypotheses of each goal in `state`, and stores a single-goal state for `goal.batch`. -/
def focusGoals (state : ProofState) : Elab.TermElabM (List Json) := do
  let renamed ← state.goals.mapM (nameHypotheses ·)
  let state ← state.capture state.goals
  (state.goals.zip renamed).mapM fun (goal, names) => storeGoal state goal names

end LspProver
