import LspProver.Batch
import LspProver.Sorries

/-!
Finds a command's holes. The syntax tree gives their ranges, and the info tree their goals. The info tree's environment
is the one after the declaration, in which a theorem could prove itself. So this module overrides the elaborator of
`sorry`, to record its scope in the info tree.
-/
open Lean Meta Elab

namespace LspProver

/-- With this option, a `sorry` for data is an unknown function of the variables in scope. -/
def opaqueStubs : Name := `lspProver.opaqueStubs

def elabSorry : Term.TermElab := fun stx expectedType? => do
  pushInfoLeaf (.ofCustomInfo { stx, value := .mk (← Scope.current) })
  if (← getOptions).getBool opaqueStubs then
    Term.tryPostponeIfNoneOrMVar expectedType?
    let type ← expectedType?.getDM mkFreshTypeMVar
    unless ← isProp type do return ← mkOpaqueSorry type
  Term.elabSorry stx expectedType?

initialize Term.termElabAttribute.addBuiltin ``Parser.Term.sorry ``LspProver.elabSorry elabSorry

/-- The `sorry`s that may be filled: all except those in a quotation or under `#guard_msgs`. -/
partial def findHoleSyntax (stx : Syntax) : Array Syntax :=
  if stx.isQuot || stx.isOfKind ``Lean.guardMsgsCmd then #[]
  else if [``Parser.Term.sorry, ``Parser.Tactic.tacticSorry, ``Parser.Tactic.tacticAdmit].contains stx.getKind then
    #[stx]
  else if stx.isOfKind choiceKind then findHoleSyntax stx[0]
  else stx.getArgs.flatMap findHoleSyntax

structure InfoNode where
  context : ContextInfo
  info : Info
  children : PersistentArray InfoTree

/-- The nodes that satisfy `predicate` and have no ancestor that does, in source order. -/
partial def findOutermostNodes (predicate : Info → Bool) (trees : Array InfoTree) : Array InfoNode :=
  trees.foldl (visit none) #[]
where
  visit (context? : Option ContextInfo) (found : Array InfoNode) : InfoTree → Array InfoNode
    | .context inner tree => visit (inner.mergeIntoOuter? context?) found tree
    | .node info children =>
      match context?, predicate info with
      | some context, true => found.push { context, info, children }
      | _, _ => children.foldl (visit (info.updateContext? context?)) found
    | .hole _ => found

private def InfoNode.scope? (node : InfoNode) : Option Scope := do
  let isScope | Info.ofCustomInfo custom => (custom.value.get? Scope).isSome | _ => false
  let .ofCustomInfo custom ← node.children.findSome? (·.findInfo? isScope) | none
  custom.value.get? Scope

def getBinderNames : Expr → List Name
  | .forallE name _ body _ => name :: getBinderNames body
  | _ => []

private def getUnusedSectionVariables (scope : Scope) (after : Environment) : MetaM (Array (FVarId × Name)) := do
  let some declared := scope.termContext.declName?.bind (after.setExporting false).find? | return #[]
  let sectionVariables := scope.termContext.sectionFVars.toList.map (·.2.fvarId!)
  return (← getHypotheses).filterMap fun decl =>
    if sectionVariables.contains decl.fvarId && !(getBinderNames declared.type).contains decl.userName then
      some (decl.fvarId, decl.userName)
    else none

/--
The variables bound by implicit lambdas, as in `fun {x} => sorry`, when the expected type starts with implicit binders.
Lean inserts none for a `by` block. Their macro scopes are consecutive.
-/
private def getImplicitLambdas (scope : Scope) : MetaM (Array LocalDecl) := do
  let mut found := #[]
  for decl in (← getHypotheses).reverse do
    let expected := scope.coreContext.currMacroScope - found.size
    unless !decl.binderInfo.isExplicit && (extractMacroScopes decl.userName).scopes.getLast? == some expected do break
    found := found.push decl
  return found.reverse

private def mkTermGoal (scope : Scope) (info : TermInfo) : MetaM MVarId := withLCtx info.lctx #[] do
  let bound ← getImplicitLambdas scope
  let named := bound.foldl (fun lctx decl => lctx.setUserName decl.fvarId decl.userName.eraseMacroScopes) info.lctx
  let type ← instantiateMVars (← info.expectedType?.getDM (inferType info.expr))
  let type ← withLCtx named #[] (mkForallFVars (bound.map (·.toExpr)) type)
  withLCtx (bound.foldl (·.erase ·.fvarId) info.lctx) #[] do
    withLocalInstances (← getHypotheses).toList do
      return (← mkFreshExprSyntheticOpaqueMVar type).mvarId!

/-- The state at one elaboration of a `sorry`, and whether its goal is a proposition. -/
private def InfoNode.getProofState (node : InfoNode) (after : Environment) (cancel : IO.CancelToken) :
    IO (Option (ProofState × Bool)) := do
  let some scope := node.scope? | return none
  let (mctx, makeGoal) : MetavarContext × MetaM MVarId ← match node.info with
    | .ofTacticInfo info => pure (info.mctxBefore, do
        let some goal ← info.goalsBefore.findM? (not <$> ·.isAssigned) | throwError "no goal"
        return goal)
    -- A `by` block at this position would be elaborated last, when its type is known.
    | .ofTermInfo info => pure (node.context.mctx, mkTermGoal scope info)
    | _ => return none
  let state := { ← ProofState.empty scope with mctx }
  Except.toOption <$> state.tryRun cancel do
    let root ← makeGoal
    instantiateMVarDeclMVars root
    root.withContext do
      let type ← root.getType
      if type.hasSyntheticSorry then throwError "the statement has an error"
      let statement ← state.base.getStatementDependencies (← getLCtx) type
      let unusedSectionVariables ← getUnusedSectionVariables scope after
      return ({ ← state.capture [root] with root, statement, unusedSectionVariables }, ← isProp type)

structure Hole where
  states : Array Nat
  json : Json
  start : Nat
  /-- Whether the info tree records an elaboration of the `sorry`. -/
  isElaborated : Bool
  maxHeartbeats : Nat

/-- One `sorry` may have several goals (`all_goals sorry`), or none (after an error). -/
def findHole (stx : Syntax) (command : ElaboratedCommand) (cancel : IO.CancelToken) : IO Hole := do
  let span := (getSpan? stx).getD (0, 0)
  let nodes := findOutermostNodes (trees := command.trees) fun info =>
    (info matches .ofTacticInfo _ | .ofTermInfo _) && info.stx.isOfKind stx.getKind && getSpan? info.stx == some span
  let found ← nodes.filterMapM (·.getProofState command.after.state.env cancel)
  let isProof := found.all (·.2)
  let mut goals : Array Json := #[]
  let mut states := #[]
  for (state, _) in if isProof then found else #[] do
    let (text, focused) ← state.run cancel do
      return ((← ppGoal state.root).pretty, ← focusGoals state)
    for goal in focused do
      let id ← IO.ofExcept (goal.getObjValAs? Nat "stateId")
      ProofState.replace id { ← ProofState.load id with origin := id }
      states := states.push id
      unless goals.any (·.getObjValD "key" == goal.getObjValD "key") do
        goals := goals.push (goal.mergeObj (json% { text: $text }))
  let kind :=
    if found.isEmpty then "unreached" else if !isProof then "data"
    else if stx.isOfKind ``Parser.Term.sorry then "term" else "tactic"
  let declaration := found[0]?.bind (·.1.scope.termContext.declName?) |>.map getUserFacingName
  let maxHeartbeats := (found[0]?.map (·.1.scope.coreContext.maxHeartbeats)).getD 0
  return { states, maxHeartbeats, start := span.1, isElaborated := !nodes.isEmpty, json := json% {
    start: $(span.1), "end": $(span.2), kind: $kind, goals: $goals, declaration: $(declaration.map toString) } }

/--
The holes of a command. If it has no error, Lean's result decides: a `sorry` that is not in the declared terms, as in
`first | rfl | sorry`, is not a hole. Neither is one without a goal, as in a discharger, which `buffer.audit` reports.
-/
def findHoles (stx : Syntax) (command : ElaboratedCommand) (uses : Option (Array SorryUse)) (cancel : IO.CancelToken) :
    IO (Array Hole) := do
  let holes ← (findHoleSyntax stx).mapM (findHole · command cancel)
  let hasErrors := command.messages.toList.any fun message => message.severity matches .error && !isSorryWarning message
  -- Later commands elaborate a `variable` again. After an earlier error, Lean may drop a declaration silently.
  let isDropped := uses.isNone && containsKind stx ``Parser.Command.declaration
  if hasErrors || isDropped || containsKind stx ``Parser.Command.variable then return holes
  let starts := Std.HashSet.ofArray ((uses.getD #[]).map (·.start))
  return holes.filter fun hole => hole.isElaborated && starts.contains hole.start

end LspProver
