import LspProver.Rules

/-! The rules that a composition may use, indexed by their conclusions and by the sides of their equations. -/
open Lean Meta

namespace LspProver.Composition

/-- A weight is relative to the other steps that fit a goal. A cost is the negative logarithm of a probability. -/
structure Parameters where
  maxHeartbeats : Nat
  /-- For one unification, and for one tactic. -/
  maxRuleHeartbeats : Nat
  maxTacticHeartbeats : Nat
  /-- For unfolding a statement, and for a unification whose terms differ before they are unfolded. -/
  maxUnfoldHeartbeats : Nat
  maxProjectionDepth : Nat
  /-- This many of the first lemmas are also tried where only the head of their conclusion fits. -/
  unfoldingLemmaCount : Nat
  /-- This many of the first lemmas are also applied to the hypotheses, each in up to `maxForwardCount` ways. -/
  forwardLemmaCount : Nat
  maxForwardCount : Nat
  hypothesisWeight : Float
  constructorWeight : Float
  /-- These multiply a rule's weight. -/
  projectionFactor : Float
  unfoldingFactor : Float
  rewriteFactor : Float
  reverseFactor : Float
  /-- A weight is multiplied by the number of symbols in the rule's pattern, to this power. -/
  specificityExponent : Float
  /-- For each step that has subgoals. -/
  stepCost : Float
  /-- Multiplies the logarithm of the size of the largest subgoal over that of the goal. -/
  growthCost : Float
  /-- For a step that leaves an argument undetermined. -/
  metavariableCost : Float
  /-- For a step with subgoals, on a goal that has metavariables. -/
  guessCost : Float
  /-- A rule or a tactic gets a higher cost once its failures have taken this long for each success. -/
  failureHeartbeats : Float
  /-- The increase of the cost limit from one iteration to the next. -/
  costIncrement : Float
  maxCost : Float
  /-- Tactics for subgoals, each with its cost. -/
  tactics : Array (String × Float)
  deriving FromJson

structure Entry where
  /-- That of its schema, which is unique in the index. -/
  id : Nat
  /-- What it is found by: `conclusion`, `head`, `left` or `right`. -/
  part : Name := `conclusion
  schema : Schema
  weight : Float
  /-- For each argument, whether the conclusion cannot determine it. -/
  isPremise : Array Bool
  /-- Whether its unification unfolds definitions. -/
  isUnfolding : Bool := false
  deriving Inhabited

instance : BEq Entry := ⟨(·.id == ·.id)⟩

def Entry.key (entry : Entry) : Name := .num (entry.part ++ entry.schema.head.constName?.getD .anonymous) entry.id

def Entry.isReversed (entry : Entry) : Bool := entry.part == `right

def Entry.isTerminal (entry : Entry) : Bool := !entry.isPremise.contains true

structure Index where
  size : Nat := 0
  conclusions : DiscrTree Entry := {}
  sides : DiscrTree Entry := {}
  /-- The entries that are tried on every goal with this head. -/
  byHead : NameMap (Array Entry) := {}

private def findPremises : Nat → Expr → List Bool
  | count + 1, .forallE _ _ body binder => (binder.isExplicit && !body.hasLooseBVar 0) :: findPremises count body
  | _, _ => []

def Entry.new (id : Nat) (schema : Schema) (weight : Float) : Entry :=
  { id, schema, weight, isPremise := (findPremises schema.arity schema.type).toArray }

/-- Adds the lemma or hypothesis `head` with its projections. With `isByHead`, it also goes into `byHead`. -/
def Index.insert (index : Index) (parameters : Parameters) (head : Expr) (weight : Float) (isByHead : Bool) :
    MetaM Index := withRestoredMCtx <| withHeartbeatLimit parameters.maxTacticHeartbeats index do
  let mut index := index
  let getSpecificity (keys : Array DiscrTree.Key) : Float :=
    (keys.countP (· != .star)).toFloat ^ parameters.specificityExponent
  for schema in ← Schema.collect head parameters.maxProjectionDepth parameters.maxUnfoldHeartbeats do
    let rule ← schema.toRule
    if rule.conclusion.getAppFn.isMVar then continue
    let entry := Entry.new index.size schema (weight * parameters.projectionFactor ^ schema.projections.size.toFloat)
    let entry := { entry with isUnfolding := isByHead }
    let keys ← DiscrTree.mkPath rule.conclusion
    let conclusions := index.conclusions.insertKeyValue keys { entry with weight := entry.weight * getSpecificity keys }
    index := { index with size := index.size + 1, conclusions }
    if let (true, .const name _) := (isByHead, keys[0]!) then
      let entries := (index.byHead.getD name #[]).push
        { entry with part := `head, weight := entry.weight * parameters.unfoldingFactor }
      index := { index with byHead := index.byHead.insert name entries }
    let some (left, right) := rule.getSides? | continue
    if schema.projections.any (·.2 == ".symm") then continue
    for (side, other, isReversed) in [(left, right, false), (right, left, true)] do
      if side.getAppFn.isMVar || side.isConstOf ``Bool.true || side.isConstOf ``Bool.false then continue
      let keys ← DiscrTree.mkPath side
      let otherKeys ← DiscrTree.mkPath other
      if isReversed && keys == otherKeys then continue
      let reduction := (keys.size.toFloat / otherKeys.size.toFloat).sqrt
      let factor := parameters.rewriteFactor * getSpecificity keys * reduction *
        if isReversed then parameters.reverseFactor else 1
      let entry := { entry with part := if isReversed then `right else `left, weight := entry.weight * factor }
      index := { index with sides := index.sides.insertKeyValue keys entry }
  return index

/-- Adds the facts that `head` gives when `assumptions` prove its premises. A proof then needs one step fewer. -/
def Index.insertConsequences (index : Index) (parameters : Parameters) (assumptions : Array LocalDecl) (head : Expr)
    (weight : Float) : MetaM Index := do
  let facts ← withRestoredMCtx <| withHeartbeatLimit parameters.maxRuleHeartbeats #[] <| withReducible do
    let head ← if let .const name _ := head then mkConstWithFreshMVarLevels name else pure head
    let (args, binders, conclusion) ← forallMetaTelescopeReducing (← inferType head)
    let rule : Rule := { schema := default, args, binders, conclusion }
    let premises ← rule.getPremises
    let some last := premises.getLast? | return #[]
    assignPremises assumptions parameters.maxForwardCount (premises := premises) do
      unless ← premises.allM (·.mvarId!.isAssigned) <&&> rule.instantiate do return none
      let fact ← instantiateMVars (mkAppN head (args.extract 0 (args.idxOf last + 1)))
      let type ← instantiateMVars (← inferType fact)
      return if fact.hasMVar || assumptions.any (·.type == type) then none else some fact
  facts.foldlM (init := index) fun index fact => index.insert parameters fact weight (isByHead := false)

def Index.insertHypotheses (index : Index) (parameters : Parameters) (hypotheses : Array Expr) : MetaM Index :=
  hypotheses.foldrM (init := index) fun hypothesis index => do
    let type ← inferType hypothesis
    if (← isClass? type).isSome || (← isTypeFormerType type) then return index
    index.insert parameters hypothesis parameters.hypothesisWeight (isByHead := ← isProp type)

end LspProver.Composition
