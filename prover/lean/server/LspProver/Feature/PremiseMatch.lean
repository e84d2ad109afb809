import LspProver.Rules

/-!
`goal.matchPremises`: unifies lemmas or hypotheses with a goal. A premise may match the target (backward), rewrite a
subterm, or apply to hypotheses (forward).
-/
open Lean Meta

namespace LspProver.Feature.PremiseMatch

private structure Limits where
  /-- The maximum number of applications to report for one rule. -/
  maxBackwardCount : Nat
  maxForwardCount : Nat
  maxProjectionDepth : Nat
  /-- For one rule with reducible transparency, and for any step that unfolds definitions. -/
  maxRuleHeartbeats : Nat
  maxUnfoldHeartbeats : Nat
  deriving FromJson

private structure GoalIndex extends Limits where
  target : Expr
  assumptions : Array LocalDecl
  /-- Applications indexed by head symbol, each with its location. -/
  subterms : Std.HashMap HeadIndex (Array (String × Expr))
  /-- If set, only the target is matched, and only as a whole. -/
  isBackwardOnly : Bool

private def GoalIndex.of (request : Request) (goal : MVarId) : MetaM GoalIndex := do
  let statements ← getStatements goal
  let isBackwardOnly ← request.getFlag "isBackwardOnly"
  let mut subterms := {}
  for (location, statement) in if isBackwardOnly then #[] else statements do
    for e in ← collectApplications statement do
      subterms := Std.HashMap.alter subterms e.toHeadIndex fun old => (old.getD #[]).push (location, e)
  let assumptions ← (← getHypotheses).reverse.filterM fun decl => isProp decl.type
  return {
    toLimits := ← request.get Limits "limits", target := statements[0]!.2.cleanupAnnotations, assumptions, subterms,
    isBackwardOnly }

private def matchBackward (goalIndex : GoalIndex) (rule : Rule) : MetaM (Array Json) := withRestoredMCtx do
  if rule.conclusion.getAppFn.isMVar then return #[]
  unless ← unify rule.conclusion goalIndex.target do return #[]
  let premises ← rule.getPremises
  assignPremises goalIndex.assumptions goalIndex.maxBackwardCount (premises := premises) (reflexive := true) do
    unless ← rule.instantiate do return none
    for arg in rule.args do
      if (← instantiateMVars arg).isMVar && !(← isProof arg) then return none
    let left ← premises.filterM (not <$> ·.mvarId!.isAssigned)
    return some (json% {
      term: $(← rule.print), openCount: $(left.length), givenCount: $(premises.length - left.length) })

/-- A metavariable for each component of `⟨a, b, c⟩`. -/
private partial def mkComponentMVars (type : Expr) : MetaM (List Expr) := do
  match_expr ← whnfD type with
  | And left right => return (← mkFreshExprMVar left) :: (← mkComponentMVars right)
  | Exists domain body =>
    let witness ← mkFreshExprMVar domain
    return witness :: (← mkComponentMVars (body.beta #[witness]))
  | _ => return [← mkFreshExprMVar type]

/-- The proofs of `∃` whose witnesses are determined by hypotheses or by `rfl`. -/
private def matchWitnesses (goalIndex : GoalIndex) : MetaM (Array Json) :=
  withHeartbeatLimit goalIndex.maxRuleHeartbeats #[] <| withRestoredMCtx do
  unless (← whnfD goalIndex.target).isAppOf ``Exists do return #[]
  let all ← mkComponentMVars goalIndex.target
  let premises ← all.filterM (isProof ·)
  assignPremises goalIndex.assumptions goalIndex.maxBackwardCount (premises := premises) (reflexive := true) do
    if ← all.anyM fun part => return (← instantiateMVars part).isMVar && !premises.contains part then
      return none
    let left ← premises.filterM (not <$> ·.mvarId!.isAssigned)
    let term := "⟨" ++ ", ".intercalate (← all.mapM (printArgument ·)) ++ "⟩"
    return some (json% { term: $term, openCount: $(left.length), givenCount: $(premises.length - left.length) })

private def matchForward (goalIndex : GoalIndex) (rule : Rule) : MetaM (Array Json) := do
  let premises ← rule.getPremises
  if premises.isEmpty || goalIndex.isBackwardOnly then return #[]
  assignPremises (goalIndex.assumptions.filter (·.toExpr != rule.schema.head)) goalIndex.maxForwardCount
      (premises := premises) do
    let assigned ← premises.filterM (·.mvarId!.isAssigned)
    if assigned.isEmpty || !(← rule.instantiate) then return none
    let last := (rule.args.zipIdx.filter (assigned.contains ·.1)).back?.map (·.2 + 1)
    let count := if rule.schema.projections.isEmpty then last.getD 0 else rule.args.size
    for arg in rule.args.extract 0 count do
      if (← instantiateMVars arg).isMVar then return none
    let conclusion ← instantiateMVars rule.conclusion
    if !conclusion.hasExprMVar && goalIndex.assumptions.any (·.type == conclusion) then return none
    let components ← countComponents conclusion
    return some <| json% {
      term: $(← rule.print count), openCount: $(premises.length - assigned.length), givenCount: $(assigned.length),
      componentCount: $(if count == rule.args.size then components else 1) }

/-- The locations with a subterm that unifies with `side`. Arguments with bound variables are not compared. -/
private def findRewriteLocations (goalIndex : GoalIndex) (name : String) (rule : Rule) (side : Expr) :
    MetaM (Array String) := do
  if side.getAppFn.isMVar then return #[]
  let mut found := #[]
  for (location, e) in goalIndex.subterms.getD side.toHeadIndex #[] do
    if found.contains location || location == name || e.getAppNumArgs != side.getAppNumArgs then continue
    let closed ← if e.hasLooseBVars then
        pure <| mkAppN e.getAppFn (e.getAppArgs.zipWith (fun a b => if a.hasLooseBVars then b else a) side.getAppArgs)
      else pure e
    if closed.hasLooseBVars then continue
    if ← withRestoredMCtx (unify side closed <&&> rule.instantiate) then found := found.push location
  return found

/-- With `unfolds`, unification unfolds definitions. -/
private def matchPremise (goalIndex : GoalIndex) (name : String) (head : Expr) (unfolds : Bool) :
    MetaM (List (String × Json)) :=
  withRestoredMCtx do
    let unfoldHeartbeats := if unfolds then goalIndex.maxUnfoldHeartbeats else 0
    let rules ← (← Schema.collect head goalIndex.maxProjectionDepth unfoldHeartbeats).mapM (·.toRule)
    let some rule := rules[0]? | return []
    let withLimit {α} (act : MetaM (Array α)) := withHeartbeatLimit goalIndex.maxRuleHeartbeats #[] (withReducible act)
    let tryRule (act : Rule → MetaM (Array Json)) (rule : Rule) : MetaM (Array Json) := withRestoredMCtx do
      let applications ← withLimit (act rule)
      if applications.isEmpty && unfolds then withHeartbeatLimit unfoldHeartbeats #[] (act rule) else pure applications
    let matched (side : Expr) := withLimit (findRewriteLocations goalIndex name rule side)
    let forward := rules.filter (·.schema.projections.all ([".mp", ".mpr"].contains ·.2))
    return [("name", toJson name), ("backward", toJson (← rules.flatMapM (tryRule (matchBackward goalIndex)))),
      ("forward", toJson (← forward.flatMapM (tryRule (matchForward goalIndex)))),
      ("rewriteLocations", toJson (← matched ((rule.getSides?.map (·.1)).getD rule.conclusion))),
      ("reverseLocations", toJson ((← rule.getSides?.mapM (matched ·.2)).getD #[])),
      ("isEquation", toJson rule.getSides?.isSome)]

/-- Without `lemmas`, the goal's hypotheses are matched. -/
private def matchPremises (request : Request) (goal : MVarId) : MetaM Json := do
  let goalIndex ← GoalIndex.of request goal
  let mut results := #[]
  match ← request.get? (Array String) "lemmas" with
  | none =>
    for decl in goalIndex.assumptions.reverse do
      if (← isClass? decl.type).isSome then continue
      results := results.push (Json.mkObj (← matchPremise goalIndex (← printUserName decl) decl.toExpr true))
  | some lemmas =>
    let simp ← getSimpTheorems
    for (lemmaName, index) in lemmas.zipIdx do
      let some head ← findLemma? lemmaName | continue
      let some text ← getShortestName? head.constName! | continue
      let fields ← matchPremise goalIndex text head false
      results := results.push <| Json.mkObj <|
        [("index", toJson index), ("isSimp", toJson (simp.isLemma (.decl head.constName!)))] ++ fields
  return json% { results: $results }

/-- Matches the theorem that is being proved, and those that are mutually recursive with it. -/
private def matchOwnTheorems (request : Request) (goal : MVarId) : MetaM Json := do
  let goalIndex ← GoalIndex.of request goal
  let mut results := #[]
  for decl in ← getLCtx do
    if ← pure decl.isAuxDecl <&&> isProp decl.type then
      results := results.push (Json.mkObj (← matchPremise goalIndex (← printUserName decl) decl.toExpr false))
  return json% { results: $results }

private def findWitnesses (request : Request) (goal : MVarId) : MetaM Json := do
  return json% { backward: $(← matchWitnesses (← GoalIndex.of request goal)) }

def commands : Commands := [("goal.matchPremises", withFirstGoal matchPremises),
  ("goal.matchOwnTheorems", withFirstGoal matchOwnTheorems), ("goal.witnesses", withFirstGoal findWitnesses)]

end LspProver.Feature.PremiseMatch
