import LspProver.Deadline
import LspProver.Fragment
import LspProver.Print
import LspProver.Settings

/-! Pantograph's `goal.*` commands. -/
open Lean Meta Elab

namespace LspProver

def goalsToJson (goals : List MVarId) : MetaM Json := do
  let dependentMVars := (← settings.get).printDependentMVars
  toJson <$> goals.mapM fun goal => do
    let json ← goalToJson goal dependentMVars
    return match ← getFragment? goal with
      | some .calc => json.setObjVal! "fragment" "calc"
      | some (.conv _) => json.setObjVal! "fragment" "conv"
      | none => json

/-- As in Pantograph, a `have` whose value is another goal of the draft is printed with that metavariable. -/
private def draftGoalsToJson (goals : List MVarId) : MetaM Json := withoutModifyingMCtx do
  for goal in goals do
    goal.modifyLCtx fun lctx => lctx.foldl (init := lctx) fun lctx decl =>
      if (decl.value? (allowNondep := true)).any (·.isMVar) then lctx.modifyLocalDecl decl.fvarId (·.setNondep false)
      else lctx
  goalsToJson goals

/-- Universe names are auto-bound, so that a type printed by `env.inspect` can be parsed back. -/
def elabClosed (text : String) (asType : Bool) : TermElabM Expr := do
  let stx ← parseTerm text
  withOptions (·.setBool `autoImplicit true |>.setBool `relaxedAutoImplicit true) do
  Term.withAutoBoundImplicit <| Term.withAutoBoundImplicitForbiddenPred (fun _ => true) do
    let e ← if asType then Term.elabType stx else Term.elabTerm stx none
    Term.synthesizeSyntheticMVarsNoPostponing
    throwLoggedError
    Term.levelMVarToParam (← instantiateMVars e)

private def startGoal (request : Request) : IO Json := do
  let text ← request.get String "expr"
  let state ← getInitialProofState
  let result ← state.tryRun request.cancel do
    let type ← elabClosed text (asType := true)
    let root := (← mkFreshExprSyntheticOpaqueMVar type).mvarId!
    return { ← state.capture [root] with root, statement := ← state.base.getStatementDependencies {} type }
  match result with
  | .ok state => return json% { stateId: $(← state.store), root: $(toString state.root.name) }
  | .error error => return errorReply "elab" (← describeError error)

/-- Replaces each `sorry` in `e` by a new goal, and returns the result with those goals. -/
def sorriesToGoals (e : Expr) : MetaM (Expr × List MVarId) := do
  let goals ← IO.mkRef #[]
  let e ← Meta.transform e (pre := fun subterm => do
    let arity := if (isLabeledSorry? subterm).isSome then 3 else 2
    unless subterm.isAppOfArity ``sorryAx arity do return .continue
    let goal ← mkFreshExprSyntheticOpaqueMVar (← inferType subterm)
    goals.modify (·.push goal.mvarId!)
    return .done goal)
  return (e, (← goals.get).toList)

/--
`have` and `let`: the first new goal is the value, and the second is the original goal with `name` in its context.
-/
private def introduceBranch (name : Name) (type : Term) (keepValue : Bool) : Tactic.TacticM Unit := do
  let goal ← Tactic.getMainGoal
  let type ← Tactic.elabTerm type none
  let value ← mkFreshExprSyntheticOpaqueMVar type (if keepValue then name else .anonymous)
  let rest ← if keepValue then goal.define name type value else goal.assert name type value
  Tactic.setGoals [value.mvarId!, (← rest.intro1P).2]

private def draftProof (term : Term) : Tactic.TacticM Unit := do
  let goal ← Tactic.getMainGoal
  let (e, goals) ← sorriesToGoals (← Tactic.elabTermEnsuringType term (← goal.getType))
  goal.assign e
  Tactic.setGoals goals

private def parseAction (request : Request) (fragment : Option Fragment) :
    TermElabM (Except String (Tactic.TacticM Unit)) := do
  if let some mode ← request.get? String "mode" then return .ok (switchMode mode)
  if let some text ← request.get? String "tactic" then
    match fragment with
    | some .calc => return (← parseWith Parser.termParser.fn text).map (runCalcStep ⟨·⟩)
    | some (.conv _) =>
      let parser := Parser.evalParserConst ``Parser.Tactic.Conv.convSeq
      return (← parseWith parser text).map Tactic.evalTactic
    | none => return (← parseTactics text).map Tactic.evalTactic
  let name := Name.mkSimple ((← request.get? String "binderName").getD "this")
  let actions : List (String × (Term → Tactic.TacticM Unit)) := [
    ("have", (introduceBranch name · false)), ("let", (introduceBranch name · true)), ("draft", draftProof),
    ("expr", fun term => do Tactic.evalTactic (← `(tactic| refine $term)))]
  for (key, action) in actions do
    if let some text ← request.get? String key then
      return (← parseWith Parser.termParser.fn text).map (action ⟨·⟩)
  throwError "Expected one of `tactic`, `mode`, `have`, `let`, `expr` and `draft`"

private def runTactic (request : Request) : IO Json := do
  let state ← request.getState
  let index := (← request.get? Nat "goalId").getD 0
  let some goal := state.goals[index]? | return errorReply "index" s!"Invalid goal index {index}"
  let { automaticMode, timeout, .. } ← settings.get
  let resumes := (← request.get? Bool "autoResume").getD automaticMode
  let fragment := (fragments.getState state.scope.core.env).lookup goal
  let action ← match ← state.run request.cancel (parseAction request fragment) with
    | .ok action => pure action
    | .error error => return json% { parseError: $error }
  let result ← withDeadline request.cancel timeout fun cancel => state.tryRun cancel do
    let new ← runTacticOn goal do
      action
      if let some (.conv continuation) := fragment then continueConv continuation
    let terms ← getPartialTerms (.mvar goal)
    let dependencies ← state.getDependencies terms
    let siblings := if resumes then state.goals else []
    -- A metavariable that the tactic left in the proof is a goal too, unless the end of a `conv` block assigns it.
    let isInConv ← new.anyM fun goal => return (← getFragment? goal) matches some (.conv _)
    let unlisted := (← getMVarsNoDelayed (.mvar goal)).toList.filter (!isInConv && !state.mctx.decls.contains ·)
    let goals ← (new ++ unlisted ++ siblings).eraseDups.filterM (not <$> ·.isAssignedOrDelayedAssigned)
    let messages ← messagesToJson (← Core.getMessageLog)
    let printed ← if (← request.get? String "draft").isSome then draftGoalsToJson goals else goalsToJson goals
    return json% {
      nextStateId: $(← (← state.capture goals).store), goals: $printed, messages: $messages,
      hasSorry: $(!dependencies.sorries.isEmpty), hasUnsafe: $(terms.any (← getEnv).hasUnsafe) }
  match result with
  | .ok reply => return reply
  | .error error =>
    let data := if error.isInterrupt then m!"The tactic timed out" else error.toMessageData
    return json% { messages: [$(← messageToJson { fileName := "<input>", pos := ⟨1, 0⟩, data })] }

private def resumeGoals (request : Request) : IO Json := do
  let target ← request.getState "target"
  let goals ← match ← request.get? (List String) "goals" with
    | some names => pure (names.map (MVarId.mk ·.toName))
    | none =>
      unless target.goals.isEmpty do return errorReply "invalid" "The target state has unsolved goals"
      pure (← request.getState "branch").goals
  if let some goal := goals.find? (!target.mctx.decls.contains ·) then
    return errorReply "invalid" s!"The goal {goal.name} is not in the target state"
  target.run request.cancel do
    let goals ← goals.filterM (not <$> ·.isAssigned)
    return json% { nextStateId: $(← ({ target with goals }).store), goals: $(← goalsToJson goals) }

private def printState (request : Request) : IO Json := do
  let state ← request.getState
  state.run request.cancel do
    let mut reply := json% {}
    if (← request.getFlag "rootExpr") && (← state.root.isAssigned) then
      let root ← instantiateMVars (.mvar state.root)
      reply := json% {
        root: $(← state.root.withContext (exprToJson root)), rootHasSorry: $(root.hasSorry),
        rootHasUnsafe: $((← getEnv).hasUnsafe root), rootHasMVar: $(root.hasExprMVar) }
    if ← request.getFlag "goals" then
      reply := reply.setObjVal! "goals" (← goalsToJson state.goals)
    return reply

private def deleteStates (request : Request) : IO Json := do
  let ids := Std.HashSet.ofArray (← request.get (Array Nat) "stateIds")
  dropStates fun id _ => ids.contains id
  return json% {}

/-- Makes a tactic on this state or a derived one fail if its proof depends on the declaration `name`. -/
private def forbidDeclaration (request : Request) : IO Json := do
  let state ← request.getState
  let name := (← request.get String "name").toName
  let base ← BaseEnvironment.new state.base.env (state.base.forbidden.insert name)
  let statement := { state.statement with unproved := state.statement.unproved.erase name }
  ProofState.replace (← request.get Nat "stateId") { state with base, statement }
  return json% {}

def Goal.commands : Commands := [
  ("goal.start", startGoal), ("goal.tactic", runTactic), ("goal.continue", resumeGoals), ("goal.print", printState),
  ("goal.delete", deleteStates), ("goal.forbid", forbidDeclaration)]

end LspProver
