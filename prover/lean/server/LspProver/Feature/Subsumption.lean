import LspProver.Tactic

/-! Pantograph's `goal.subsume`: solves a goal by an equal one with no more hypotheses, or detects a cycle. -/
open Lean Meta Elab

namespace LspProver.Feature.Subsumption

/-- A candidate, abstracted over the `arity` hypotheses that it needs. -/
private structure Candidate where
  type : Expr
  proof : Expr
  arity : Nat

private def abstractCandidate (base : BaseEnvironment) (candidate : MVarId) : MetaM (Option Candidate) :=
  candidate.withContext do
  let type ← instantiateMVars (← candidate.getType)
  unless ← isProp type do return none
  -- An auxiliary lemma exists only in the states that derive from the tactic that added it.
  let proof ← base.inlineNewConstants (← instantiateMVars (.mvar candidate))
  let used ← (collectFVars (collectFVars {} type) proof).addDependencies
  let variables := (← getLocalVariables).filter (proof.hasExprMVar || used.fvarSet.contains ·.fvarId!)
  let type ← instantiateMVars (← zetaReduce (← mkForallFVars variables type))
  let arity := (← variables.filterM (not <$> ·.fvarId!.isLetVar)).size
  if type.hasExprMVar then return none
  -- `mkLambdaFVars` would assign an open goal that is not opaque.
  let kinds ← (← getMVarsNoDelayed proof).mapM fun goal => (goal, ·) <$> goal.getKind <* goal.setKind .syntheticOpaque
  let proof ← instantiateMVars (← mkLambdaFVars variables proof)
  kinds.forM fun (goal, kind) => goal.setKind kind
  return some { type, arity, proof }

/-- Assigns a different element of `variables` to each of `arguments`, with backtracking. -/
private partial def assignArguments (variables : List Expr) : List Expr → MetaM Bool
  | [] => pure true
  | argument :: rest => variables.anyM fun var => checkpointDefEq do
    let isMatch ← if ← argument.mvarId!.isAssigned then pure ((← instantiateMVars argument) == var)
      else isDefEq (← inferType argument) (← inferType var) <&&> argument.mvarId!.assign var *> pure true
    pure isMatch <&&> assignArguments (variables.erase var) rest

private def findArguments (goal : MVarId) (candidate : Candidate) (variables : Array Expr) :
    MetaM (Option (Array Expr)) :=
  withNewMCtxDepth <| withTransparency .instances do
    let (arguments, _, target) ← forallMetaBoundedTelescope candidate.type candidate.arity
    unless ← isDefEq target (← goal.getType) <&&> assignArguments variables.toList arguments.toList.reverse do
      return none
    arguments.mapM instantiateMVars

private def subsumeGoal (request : Request) : IO Json := do
  let state ← request.getState
  let sourceId? ← request.get? Nat "srcStateId"
  let source ← (sourceId?.mapM ProofState.load).map (·.getD state)
  let findGoal (state : ProofState) (name : String) : IO MVarId := do
    unless state.mctx.decls.contains ⟨name.toName⟩ do throw (.userError s!"The goal {name} is not in its state")
    return ⟨name.toName⟩
  let goal ← findGoal state (← request.get String "goal")
  let candidates ← (← request.get (List String) "candidates").mapM (findGoal source)
  state.run request.cancel <| goal.withContext do
    goal.checkNotAssigned `subsume
    let variables ← (← getLocalVariables).filterM (not <$> ·.fvarId!.isLetVar)
    for id in candidates do
      let abstract := abstractCandidate source.base id
      let some candidate ← (if sourceId?.isSome then source.run request.cancel abstract else abstract) | continue
      if sourceId?.isSome && candidate.proof.hasMVar then continue
      let some arguments ← findArguments goal candidate variables | continue
      let proof := candidate.proof.beta arguments
      let terms ← getPartialTerms proof
      if terms.any fun term => (term.findMVar? (· == goal)).isSome then
        -- A descendant with more hypotheses has made progress.
        if arguments.size == variables.size then return json% { result: "cycle", subsumptor: $(id.name) }
        continue
      unless ← isTypeCorrect proof <&&> (·.sorries.isEmpty) <$> state.getDependencies terms do continue
      goal.assign proof
      let stateId ← (← state.capture (state.goals.erase goal)).store
      return json% { result: "subsumed", subsumptor: $(id.name), stateId: $stateId }
    return json% { result: "none" }

def commands : Commands := [("goal.subsume", subsumeGoal)]

end LspProver.Feature.Subsumption
