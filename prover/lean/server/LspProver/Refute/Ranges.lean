import LspProver.Tactic
import LspProver.Refute.Arithmetic

/-!
The finite range of a quantifier whose guards bound its variable, as in `∀ i j, i < j → j < n → p i j`. Lean's own
instances decide a quantifier only if its guard follows it directly.
-/
open Lean Meta Elab

namespace LspProver.Refute

/-- A proof of `type` by `tactic`. It throws if a goal is left. -/
def proveByTactic (type : Expr) (tactic : Tactic.TacticM Unit) : MetaM Expr := commitIfNoEx do
  let proof ← mkFreshExprSyntheticOpaqueMVar type
  let goals ← (runTacticOn proof.mvarId! tactic).run' { errToSorry := false }
  unless goals.isEmpty do throwError "The tactic left {goals.length} goals"
  instantiateMVars proof

/-- Contains every counterexample to a `∀`, or every witness of an `∃`. -/
inductive QuantifierRange where
  | single (value : Expr)
  | elements (collection : Expr)
  /-- Both bounds are included. -/
  | interval (low high : Expr)

private structure Fact where
  proposition : Expr
  proof : Expr
  holds : Bool := true

private def byContradiction (p refutation : Expr) : Expr := mkApp2 (mkConst ``Classical.byContradiction) p refutation

/-- Decomposes `pending` into the true atoms that it implies. If `refute` proves `False` from those, so does this. -/
private partial def withFacts (refute : Array Fact → MetaM (Option Expr)) (pending : List Fact)
    (facts : Array Fact := #[]) : MetaM (Option Expr) := do
  let { proposition, proof, holds } :: rest := pending | refute facts
  let p := removeMarker proposition.cleanupAnnotations.headBeta
  let next (added : List Fact) := withFacts refute (added ++ rest) facts
  if let some a := p.not? then
    return ← next [if holds then ⟨a, proof, false⟩ else ⟨a, byContradiction a proof, true⟩]
  unless holds do
    let .forallE _ domain body _ := p | return ← next []
    return ← withLocalDeclD `x domain fun x => do
      let body := body.instantiate1 x
      withLocalDeclD `h (mkNot body) fun h => do
        let guards := if ← isProp domain then [⟨domain, x, true⟩] else []
        (← next (guards ++ [⟨body, h, false⟩])).mapM fun inner =>
          return mkApp proof (← mkLambdaFVars #[x] (byContradiction body (← mkLambdaFVars #[h] inner)))
  match_expr p with
  | And a b => next [⟨a, .proj ``And 0 proof, true⟩, ⟨b, .proj ``And 1 proof, true⟩]
  | Exists domain predicate =>
    withLocalDeclD `x domain fun x => withLocalDeclD `h (predicate.beta #[x]) fun h => do
      let guards := if ← isProp domain then [⟨domain, x, true⟩] else []
      (← next (guards ++ [⟨predicate.beta #[x], h, true⟩])).mapM fun inner =>
        return mkApp5 (mkConst ``Exists.elim p.getAppFn.constLevels!) domain predicate (mkConst ``False) proof
          (← mkLambdaFVars #[x, h] inner)
  | _ => withFacts refute rest (facts.push ⟨p, proof, true⟩)

/-- Introduces a counterexample `x` or a witness `x` to `predicate`, and the proof `h` that it is one. -/
private def withInstance (isUniversal : Bool) (predicate : Expr) (act : Expr → Expr → Fact → MetaM α) : MetaM α :=
  withLocalDeclD `x predicate.bindingDomain! fun x =>
    let p := predicate.beta #[x]
    withLocalDeclD `h (if isUniversal then mkNot p else p) fun h => act x h ⟨p, h, !isUniversal⟩

/-- Whether `x ≤ e` by the form of `e`, for natural numbers. -/
private partial def isSummand (x e : Expr) : Bool :=
  e == x || match_expr e with
  | HAdd.hAdd _ _ _ _ a b => isSummand x a || isSummand x b
  | HMul.hMul _ _ _ _ a b => (a.nat?.any (· > 0) && isSummand x b) || (b.nat?.any (· > 0) && isSummand x a)
  | _ => false

/-- A bound of `e` that satisfies `isOuter`. Each of `orders` is a pair `(a, b)` in which `b` bounds `a`. -/
private def findBound? (isNatural : Bool) (isOuter : Expr → Bool) (orders : Array (Expr × Expr)) :
    Nat → Expr → Option Expr
  | 0, _ => none
  | fuel + 1, e =>
    let recurse := findBound? isNatural isOuter orders fuel
    if isOuter e then some e
    else if e.isFVar then
      orders.findSome? fun (a, b) => if a == e || (isNatural && isSummand e a) then recurse b else none
    else if !isNatural then none
    else match_expr e with
      | HSub.hSub _ _ _ _ a _ => recurse a
      | HAdd.hAdd _ _ _ _ a b => return mkNatAdd (← recurse a) (← recurse b)
      | _ => none

private def inferRange? (isOuter : Expr → Bool) (domain x : Expr) (facts : Array Fact) (maxDepth : Nat) :
    Option QuantifierRange :=
  let propositions := facts.map (·.proposition)
  let equations := (propositions.filterMap (·.eq?)).flatMap fun (_, a, b) => #[(a, b), (b, a)]
  let single := equations.findSome? fun (a, b) => if a == x && isOuter b then some (.single b) else none
  let elements := propositions.findSome? fun p => do
    let_expr Membership.mem _ type _ collection element := p | none
    guard (element == x && isCollectionType type && isOuter collection)
    return .elements collection
  single <|> elements <|> do
    guard (isIntegralType domain)
    let orders := (propositions.filterMap getComparison?).flatMap fun { relation, type, left, right } =>
      if type != domain then #[]
      else if relation == ``Eq then #[(left, right), (right, left)]
      else if relation == ``LE.le || relation == ``LT.lt then #[(left, right)] else #[]
    let isNatural := domain.isConstOf ``Nat
    let low ← if isNatural then some (mkNatLit 0) else findBound? false isOuter (orders.map Prod.swap) maxDepth x
    return .interval low (← findBound? isNatural isOuter orders maxDepth x)

/-- The range of `∀ x, predicate x` or `∃ x, predicate x`, where `predicate` is a lambda. -/
def findRange? (isUniversal : Bool) (predicate : Expr) : MetaM (Option QuantifierRange) := do
  let outer ← getLCtx
  let found ← IO.mkRef none
  discard <| withInstance isUniversal predicate fun x _ fact => withFacts (pending := [fact]) fun facts => do
    let isOuter (e : Expr) := !e.hasAnyFVar (!outer.contains ·)
    found.set (inferRange? isOuter predicate.bindingDomain! x facts (← getLimits).maxBoundDepth)
    return none
  found.get

/-- `range` as a list. `List.range'` is lazy in the kernel, so a long interval is cheap if a small value decides. -/
private def mkRangeList? (domain : Expr) : QuantifierRange → MetaM (Option Expr)
  | .single value => some <$> mkListLit domain [value]
  | .elements collection => do
    let type ← whnfR (← inferType collection)
    if type.isAppOf ``Array then some <$> mkAppM ``Array.toList #[collection]
    else return if type.isAppOf ``List then some collection else none
  | .interval low high => do
    -- The kernel does not check its limits while it recurses on a huge literal.
    let maxBound := (← getLimits).maxBound
    if [low, high].any fun bound => (bound.find? (·.rawNatLit?.any (· > maxBound))).isSome then return none
    let mkIndices (last : Expr) := mkApp3 (mkConst ``List.range') (mkNatLit 0) (mkNatAdd last (mkNatLit 1)) (mkNatLit 1)
    if domain.isConstOf ``Nat then return mkIndices high
    let cast := mkApp3 (mkConst ``Nat.cast [0]) domain (mkConst ``instNatCastInt) (.bvar 0)
    let shift := Expr.lam `k Nat.mkType (mkIntAdd low cast) .default
    return mkApp4 (mkConst ``List.map [0, 0]) Nat.mkType domain shift
      (mkIndices (mkApp (mkConst ``Int.toNat) (mkIntSub high low)))

private def proveMembership (range : QuantifierRange) (x values : Expr) (facts : Array Fact) : MetaM Expr := do
  let membership ← mkAppM ``Membership.mem #[values, x]
  let type ← mkArrowN (facts.map (·.proposition)) membership
  let isNatural := (← inferType x).isConstOf ``Nat
  let proof ← proveByTactic type do
    Tactic.liftMetaTactic fun goal => return [(← goal.introN facts.size).2]
    Tactic.evalTactic <| ← match range with
      | .single _ => `(tactic| (apply List.mem_singleton.2; first | assumption | (symm; assumption)))
      | .elements _ => `(tactic| first | assumption | (apply Array.mem_def.1; assumption))
      | .interval low _ => do
        if isNatural then `(tactic| (apply List.mem_range'_1.2; omega)) else
        let offset ← Term.exprToSyntax (mkIntSub x low)
        `(tactic| exact List.mem_map.2 ⟨Int.toNat $offset, List.mem_range'_1.2 (by omega), by omega⟩)
  return mkAppN proof (facts.map (·.proof))

/-- Proves `equivalence`, whose left side is the quantifier restricted to `values`. -/
private def proveRestriction (isUniversal : Bool) (predicate values equivalence : Expr) (range : QuantifierRange) :
    MetaM Expr := do
  let coverage ← withInstance isUniversal predicate fun x h fact => do
    let membership ← mkAppM ``Membership.mem #[values, x]
    withLocalDeclD `outside (mkNot membership) fun outside => do
      let refute facts := return some (mkApp outside (← proveMembership range x values facts))
      let some refutation ← withFacts refute [fact] | throwError "The range is not proved"
      mkLambdaFVars #[x, h] (byContradiction membership (← mkLambdaFVars #[outside] refutation))
  proveByTactic equivalence do
    let coverage ← Term.exprToSyntax coverage
    Tactic.evalTactic <| ← if isUniversal then
      `(tactic| exact ⟨fun h x => Classical.byContradiction fun n => n (h x ($coverage x n)), fun h x _ => h x⟩)
    else `(tactic| exact ⟨Exists.imp fun _ h => h.2, Exists.imp fun x h => ⟨$coverage x h, h⟩⟩)

/--
The `Decidable` instance of `p`, which quantifies `predicate` over `range`. `decisions` decides `predicate`. Unless
`isVerified` is set, the proof that `range` is complete is a placeholder.
-/
def decideOnRange? (isUniversal isVerified : Bool) (p predicate decisions : Expr) (range : QuantifierRange) :
    MetaM (Option Expr) :=
  withLimit (if isVerified then (·.verificationHeartbeats) else (·.elaborationHeartbeats)) none do
  let domain := predicate.bindingDomain!
  let some values ← mkRangeList? domain range | return none
  let name := if isUniversal then ``List.decidableBAll else ``List.decidableBEx
  let decision := mkApp4 (mkConst name [← getDecLevel domain]) domain predicate decisions values
  let restricted := (← inferType decision).appArg!
  let equivalence := mkIff restricted p
  let proof ← if isVerified then proveRestriction isUniversal predicate values equivalence range
    else pure (mkAssumedProof equivalence)
  return mkApp4 (mkConst ``decidable_of_iff) p restricted proof decision

end LspProver.Refute
