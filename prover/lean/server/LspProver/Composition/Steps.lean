import LspProver.Composition.Proof
import LspProver.Tactic

/-! The steps that may prove a goal: a rule, a constructor, an introduction, a rewrite or a tactic. -/
open Lean Meta

namespace LspProver.Composition

/-- A local context, with the rules that it sees. -/
structure Frame where
  /-- Unique in one search. -/
  id : Name
  lctx : LocalContext
  instances : LocalInstances
  index : Index

def Frame.current (index : Index) : MetaM Frame :=
  return { id := ← mkFreshId, lctx := ← getLCtx, instances := ← getLocalInstances, index }

/-- A step that has been applied. -/
structure Application where
  mctx : MetavarContext
  /-- Metavariables. -/
  subgoals : List Expr
  /-- That of the subgoals, if the step has introduced variables. -/
  frame : Option Frame := none
  mkProof : Premises → Proof

structure Step where
  /-- Steps with the same key share their record of failures. -/
  key : Name
  weight : Float
  isTerminal : Bool
  /-- If set, it replaces the cost that follows from `weight`. -/
  fixedCost : Option Float := none
  apply : MetaM (Option Application)

private def getSubgoals (entry : Entry) (rule : Rule) : List Expr :=
  ((rule.args.zip entry.isPremise).filterMap fun (arg, isPremise) => if isPremise then some arg else none).toList

private def Step.ofRule (entry : Entry) (goal : Expr) (maxHeartbeats : Nat) (transparency : TransparencyMode)
    (mkProof := Proof.ofRule) : Step where
  key := entry.key
  weight := entry.weight
  isTerminal := entry.isTerminal
  apply := withHeartbeatLimit maxHeartbeats none do
    let rule ← entry.schema.toRule
    unless ← withTransparency transparency (isDefEq rule.conclusion goal) <&&> rule.instantiate do return none
    let dependent ← (← rule.getPremises).filterM (not <$> ·.mvarId!.isAssigned)
    let dependent := dependent.filter fun arg => (rule.args.zip rule.binders).contains (arg, .default)
    let subgoals := (getSubgoals entry rule ++ dependent).eraseDups
    return some { mctx := ← getMCtx, subgoals, mkProof := mkProof rule }

private def getConstructorSteps (parameters : Parameters) (goal : Expr) : MetaM (Array Step) := do
  let some (.inductInfo info) := goal.getAppFn.constName?.bind (← getEnv).find? | return #[]
  if [``Nat.le, ``Int.NonNeg].contains info.name || !(← isProp goal) then return #[]
  let names := if info.name == ``Eq then [``rfl] else if info.name == ``Iff then ``Iff.rfl :: info.ctors else info.ctors
  names.toArray.mapM fun name => do
    let { type, levelParams, .. } ← getConstVal name
    let schema := { head := .const name [], levelParams, type, arity := type.getForallArity, projections := #[] }
    let isTuple := info.ctors == [name] && info.numIndices == 0 && schema.arity > info.numParams
    let step := Step.ofRule (.new 0 schema parameters.constructorWeight) goal parameters.maxUnfoldHeartbeats .default
      (if isTuple then (Proof.ofTuple · info.numParams) else Proof.ofRule)
    return if isTuple && info.name != ``Iff then { step with weight := 0, fixedCost := parameters.stepCost } else step

/-- Introduces a variable of `type`, or with `destructs` the components of an existential statement. -/
private partial def withComponents (stem : Name) (type : Expr) (destructs : Bool) (act : Array Expr → MetaM α) :
    MetaM α := do
  let unfolded ← if destructs then whnfD type else pure type
  if destructs && unfolded.isAppOfArity ``Exists 2 then
    withComponents `w unfolded.appFn!.appArg! false fun witness =>
      withComponents stem (unfolded.appArg!.beta witness) true fun rest => act (witness ++ rest)
  else
    let stem := if ← isProp type then `h else if stem.hasMacroScopes || !stem.isAtomic then `x else stem
    let lctx ← getLCtx
    let names := stem :: (List.range lctx.size).map fun index => stem.appendAfter (toString (index + 1))
    withLocalDeclD ((names.find? (!lctx.usesUserName ·)).getD stem) type fun x => act #[x]

private partial def introduceVariables (parameters : Parameters) (index : Index) (goal : Expr)
    (patterns : Array Pattern := #[]) : MetaM (Option Application) := do
  let .forallE name domain body binder := goal.cleanupAnnotations | do
    let (frame, subgoal) := (← Frame.current index, ← mkFreshExprMVar goal)
    return some {
      mctx := ← getMCtx, subgoals := [subgoal], frame
      mkProof := fun premises => .ofIntroduction patterns frame.lctx frame.instances premises.head!.2 }
  if domain.hasMVar || binder.isInstImplicit then return none
  withComponents name domain (!body.hasLooseBVars) fun xs => do
    let pattern := { names := ← xs.mapM printVariable, binder }
    introduceVariables parameters (← index.insertHypotheses parameters xs) (body.instantiate1 xs[0]!).headBeta
      (patterns.push pattern)

private def Step.ofRewrite (parameters : Parameters) (entry : Entry) (goal subterm : Expr) (isFirst : Bool) : Step where
  key := entry.key
  weight := entry.weight
  isTerminal := false
  apply := withHeartbeatLimit parameters.maxRuleHeartbeats none <| withReducible do
    let rule ← entry.schema.toRule
    let some (left, right) := rule.getSides? | return none
    let (pattern, replacement) := if entry.isReversed then (right, left) else (left, right)
    unless pattern.toHeadIndex == subterm.toHeadIndex do return none
    unless ← isDefEq subterm pattern <&&> rule.instantiate do return none
    let body ← kabstract goal subterm
    let result ← instantiateMVars (body.instantiate1 replacement)
    let motive := mkLambda `x .default (← inferType subterm) body
    let rest ← mkFreshExprMVar (← Core.betaReduce result)
    let undetermined := (rule.args.zip rule.binders).toList.filterMap fun (arg, binder) =>
      if binder.isExplicit && arg.occurs result then some arg else none
    return some {
      mctx := ← getMCtx, subgoals := getSubgoals entry rule ++ undetermined ++ [rest]
      mkProof := fun premises =>
        .ofRewrite rule entry.isReversed isFirst premises motive result (premises.lookup rest).get! }

private def getRewriteSteps (parameters : Parameters) (index : Index) (goal : Expr) : MetaM (Array Step) := do
  let applications := (← collectApplications goal).filter fun e => !e.hasLooseBVars && e != goal
  let variables := (collectFVars {} goal).fvarIds.map Expr.fvar
  let mut steps := #[]
  let mut seen : Std.HashSet Name := {}
  for subterm in applications ++ variables do
    for entry in ← index.sides.getMatch subterm do
      steps := steps.push (.ofRewrite parameters entry goal subterm (!seen.contains entry.key))
      seen := seen.insert entry.key
  return steps

private def Step.ofTactic (parameters : Parameters) (goal : Expr) (text : String) (cost : Float) : Step where
  key := .mkSimple text
  weight := 0
  isTerminal := true
  fixedCost := cost
  apply := withoutModifyingState <| withHeartbeatLimit parameters.maxTacticHeartbeats none do
    let tactic ← ofExcept (← parseTactics text)
    let subgoals ← (runTacticOn (← mkFreshExprMVar goal).mvarId! (Elab.Tactic.evalTactic tactic)).run'
    unless subgoals.isEmpty do return none
    return some { mctx := ← getMCtx, subgoals := [], mkProof := fun _ => .ofText (.ofTactics [text]) }

/-- The steps that apply a rule to `goal` as a whole, or introduce its variables. -/
def getBackwardSteps (parameters : Parameters) (index : Index) (goal : Expr) : MetaM (Array Step) := do
  let unfolded ← withHeartbeatLimit parameters.maxUnfoldHeartbeats goal (whnfD goal)
  let forms := if unfolded == goal then #[goal] else #[goal, unfolded]
  let direct ← index.conclusions.getUnify goal
  let indirect ← (forms.extract 1).flatMapM (index.conclusions.getUnify ·)
  let matched := direct ++ (indirect.filter (!direct.contains ·)).map ({ · with isUnfolding := true })
  let similar ← forms.flatMapM fun form =>
    return index.byHead.getD ((← whnfR form).getAppFn.constName?.getD .anonymous) #[]
  let isNew (entry : Entry) := !matched.contains entry && (entry.isTerminal || !goal.hasExprMVar)
  let similar := (similar.filter isNew).toList.eraseDups.toArray
  let steps := (matched.map fun entry =>
      Step.ofRule entry goal parameters.maxRuleHeartbeats (if entry.isUnfolding then .default else .reducible)) ++
    similar.map fun entry => { Step.ofRule entry goal parameters.maxUnfoldHeartbeats .default with isTerminal := false }
  unless unfolded.isForall do return steps ++ (← getConstructorSteps parameters unfolded)
  let apply := withHeartbeatLimit parameters.maxTacticHeartbeats none (introduceVariables parameters index unfolded)
  return steps.push { key := `intro, weight := 0, isTerminal := false, fixedCost := parameters.stepCost, apply }

/-- The further steps for a `goal` without metavariables. -/
def getGroundSteps (parameters : Parameters) (index : Index) (goal : Expr) (isRoot : Bool) : MetaM (Array Step) := do
  unless ← isProp goal do return #[]
  let tactics := if isRoot then #[] else parameters.tactics
  return (← getRewriteSteps parameters index goal) ++
    tactics.map fun (text, cost) => .ofTactic parameters goal text cost

end LspProver.Composition
