import LspProver.Conjecture.DoLoops
import LspProver.Conjecture.Invariants
import LspProver.Conjecture.Lemmas

/-! The queries about a goal's own definitions, and for lemmas and invariants about them. -/
open Lean Meta LspProver.Conjecture

namespace LspProver.Feature.Conjectures

private def collectProgram (request : Request) (statements : Array (String × Expr)) : MetaM Program := do
  Program.collect (← request.get (Array String) "modules") (← request.get Nat "maxDefinitionCount")
    (statements.map (·.2))

/--
For the target and each hypothesis, the definitions and the library's constants that unfolding reaches. If it mentions
deprecated constants, `updated` is its text with their successors.
-/
private def describeProgram (request : Request) (goal : MVarId) : MetaM Json := do
  let env ← getEnv
  let statements ← (← getStatements goal).mapM fun statement => do
    let program ← collectProgram request #[statement]
    let updated ←
      if program.library.any (Linter.isDeprecated env) then replaceDeprecated statement.2 else pure statement.2
    let unguarded := program.recursive.filter fun name =>
      (getBody? env name).any (!isMatcherAppCore env ·.getLambdaBody.consumeMData)
    return json% {
      location: $(statement.1), recursive: $(← program.recursive.filterMapM getShortestName?),
      unguarded: $(← unguarded.filterMapM getShortestName?),
      nonrecursive: $(← program.nonrecursive.filterMapM getShortestName?), library: $(program.library.map toString),
      updated: $(← if updated == statement.2 then pure "" else printOneLine updated) }
  return json% { statements: $statements }

/-- The interpreter allocates about three times as fast as a tactic, and the search takes heartbeats for time. -/
private def withScaledHeartbeats (request : Request) (fallback : α) (act : MetaM α) : MetaM α := do
  let initial ← IO.getNumHeartbeats
  let result ← withHeartbeatLimit (3 * (← request.get Nat "maxHeartbeats")) fallback act
  IO.setNumHeartbeats (initial + ((← IO.getNumHeartbeats) - initial) / 3)
  return result

private def findInvariant (request : Request) (goal : MVarId) : MetaM Json := do
  let program ← (← collectProgram request (← getStatements goal)).removeClosedForms
  let limits ← request.get InvariantLimits "limits"
  let invariant? ← withScaledHeartbeats request none (program.runEvaluation (inferInvariant? limits program goal))
  return json% { invariant: $invariant? }

private def findDoInvariant (request : Request) (goal : MVarId) : MetaM Json := do
  -- The definitions that name the loop's variables are unfolded in `goal`.
  let root ← request.getState "rootStateId"
  let program ← collectProgram request (← root.run request.cancel <|
    root.goals.toArray.flatMapM fun root => root.withContext (getStatements root))
  let limits ← request.get InvariantLimits "limits"
  let invariant? ← withScaledHeartbeats request none <|
    program.runEvaluation (inferDoInvariant? limits program.nonrecursive goal)
  return json% { invariant: $invariant? }

/-- The hypotheses that a proof of `statement` does not need: those that are about variables that it does not use. -/
private def getUnrelatedHypotheses (statement : Expr) : MetaM (Array String) := do
  let used ← collectVariables #[statement]
  let mut unrelated : Array LocalDecl := #[]
  for decl in ← getHypotheses do
    let type ← instantiateMVars decl.type
    let isAmbient ← isProp type <||> isTypeFormerType type <||> Option.isSome <$> isClass? type
    if !used.contains decl.toExpr && (!isAmbient || unrelated.any (type.containsFVar ·.fvarId)) then
      unrelated := unrelated.push decl
  unrelated.mapM printUserName

/-- The recursive calls on distinct variables in the conclusion or else the premises, each with the other variables. -/
private def describeInductions (program : Program) (statement : Expr) : MetaM (Array Json) :=
  forallTelescope statement fun xs conclusion => do
    let findCalls (e : Expr) :=
      return (← collectApplications e).filter (·.getAppFn.constName?.any program.recursive.contains)
    let calls ← findCalls conclusion
    let calls ← if calls.isEmpty then xs.flatMapM (inferType · >>= findCalls) else pure calls
    calls.filterMapM fun call => do
      let some positions ← (if call.hasLooseBVars then pure none else getValuePositions? call) | return none
      let arguments := positions.toList.map (call.getArg! ·)
      unless arguments.all xs.contains && arguments.eraseDups == arguments do return none
      let others ← xs.filterM fun x => return !arguments.contains x && !(← isProof x)
      return some (json% { call: $(← printOneLine call), "generalizing": $(← others.mapM printOneLine) })

private def describeConjectures (program : Program) (lemmas : Array TestedLemma) : MetaM Json := do
  let conjectures ← lemmas.filterMapM fun { statement, binderCount, .. } => do
    let some printed ← printStatement? statement binderCount | return none
    let applications ← #[statement.getForallBody, statement].flatMapM (collectApplications ·)
    let calls := applications.filterMap (·.getAppFn.constName?)
    return some <| json% {
      statement: $printed, unrelated: $(← getUnrelatedHypotheses statement),
      inductions: $(← describeInductions program statement),
      functions: $((calls.filter program.recursive.contains).toList.eraseDups.map (·.getString!)) }
  return json% { conjectures: $conjectures }

private def findClosedForm (request : Request) (goal : MVarId) : MetaM Json := do
  let program ← (← collectProgram request (← getStatements goal)).removeClosedForms
  let limits ← request.get LemmaLimits "limits"
  let found? ← withScaledHeartbeats request none <|
    program.runEvaluation ((conjectureClosedForm? program limits).run' {})
  describeConjectures program found?.toArray

/-- Returns the conjectures that it finds within `maxHeartbeats`. -/
private def findConjectures (request : Request) (goal : MVarId) : MetaM Json := do
  let program ← collectProgram request (← getStatements goal)
  -- In a base case, no hypothesis shows that a conjecture restates the hole's own goal.
  let root ← request.getState "rootStateId"
  let excluded ← root.run request.cancel <| root.goals.toArray.flatMapM fun root => root.withContext do
    getShapes (← instantiateMVars (← root.getType))
  let found ← IO.mkRef (#[] : Array TestedLemma)
  let limits ← request.get LemmaLimits "limits"
  let emit (tested : TestedLemma) : MetaM Unit := found.modify (·.push tested)
  let conjecture :=
    conjectureLemmas program goal excluded (← request.getFlag "isObligation") (← request.getFlag "isConjunct") emit
  withScaledHeartbeats request () (program.runEvaluation ((conjecture limits).run' {}))
  let (generalizations, others) := (← found.get).partition (·.isGeneralization)
  describeConjectures program (others ++ generalizations)

def commands : Commands := [("goal.program", withFirstGoal describeProgram),
  ("goal.invariant", withFirstGoal findInvariant), ("goal.doInvariant", withFirstGoal findDoInvariant),
  ("goal.conjectures", withFirstGoal findConjectures), ("goal.closedForm", withFirstGoal findClosedForm)]

end LspProver.Feature.Conjectures
