import LspProver.Symbols

/-!
`goal.unfoldInstances`: statements with the operations of the current file's instances replaced by their values.
`goal.classProofs`: the hypotheses that are instances.
-/
open Lean Meta

namespace LspProver.Feature.Instances

/-- Whether `e` is an instance of the current file, or wraps one as `instHMul` does. -/
private partial def isLocalInstance (env : Environment) (e : Expr) : Bool :=
  e.getAppFn.constName?.any fun name =>
    (isInstanceCore env name || env.isProjectionFn name) &&
      (!env.isImportedConst name || e.getAppArgs.back?.any (isLocalInstance env))

private def reduceOperation (e : Expr) : MetaM TransformStep := do
  let some name := e.getAppFn.constName? | return .done e
  let some projection ← getProjectionFnInfo? name | return .done e
  let some major := e.getAppArgs[projection.numParams]? | return .done e
  let isReducible ← if projection.fromClass then pure (isLocalInstance (← getEnv) major) else isConstructorApp major
  unless isReducible do return .done e
  let some unfolded ← withDefault (unfoldDefinition? e) | return .done e
  let some function ← withDefault (reduceProj? unfolded.getAppFn) | return .done e
  return .visit (function.beta unfolded.getAppArgs)

private def unfoldInstances (request : Request) (goal : MVarId) : MetaM Json := do
  let maxLength ← request.get Nat "maxLength"
  let changed ← (← getStatements goal).filterMapM fun (location, statement) => do
    let unfolded ← withHeartbeatLimit (← request.get Nat "maxHeartbeats") statement
      (Meta.transform statement (post := reduceOperation))
    if unfolded == statement then return none
    let text := (← withOptions (pp.structureInstanceTypes.set · true) (ppExpr unfolded)).pretty maxLength
    return if isParsableLine text then some (location, text) else none
  return json% { statements: $changed }

/-- The statement of each hypothesis that is an instance, with the number of its explicit fields. -/
private def getClassProofs (_ : Request) (_ : MVarId) : MetaM Json := do
  let proofs ← (← getLocalInstances).filterMapM fun { fvar, className } => do
    let some (.inductInfo { ctors := [name], .. }) := (← getEnv).find? className | return none
    unless ← isProof fvar do return none
    let info ← getConstInfoCtor name
    let fieldCount ← forallTelescope info.type fun xs _ =>
      (·.size) <$> (xs.extract info.numParams).filterM (·.fvarId!.getBinderInfo <&> (·.isExplicit))
    let text := (← ppExpr (← instantiateMVars (← inferType fvar))).pretty 1000
    return if fieldCount > 0 && isParsableLine text then some (text, fieldCount) else none
  return json% { proofs: $proofs }

def commands : Commands :=
  [("goal.unfoldInstances", withFirstGoal unfoldInstances), ("goal.classProofs", withFirstGoal getClassProofs)]

end LspProver.Feature.Instances
