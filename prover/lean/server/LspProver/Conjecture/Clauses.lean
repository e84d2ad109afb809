import LspProver.Conjecture.Program

/-! The clauses of a postcondition, stated by index where possible, and their restrictions to a range of indices. -/
open Lean Meta

namespace LspProver.Conjecture

def isCollection (e : Expr) : MetaM Bool := return [``Array, ``List].any (← whnfR (← inferType e)).isAppOf

def mkSize (collection : Expr) : MetaM Expr := do
  mkAppM (if (← whnfR (← inferType collection)).isAppOf ``Array then ``Array.size else ``List.length) #[collection]

def mkBelow (a b : Expr) : Expr := mkApp4 (mkConst ``LT.lt [0]) Nat.mkType (mkConst ``instLTNat) a b

def mkElement (collection index : Expr) : MetaM Expr := mkAppM ``GetElem?.getElem! #[collection, index]

def withIndex (build : Expr → MetaM Expr) : MetaM Expr := do
  withLocalDeclD (chooseName ["k", "j", "m"] (← getUsedNames)) Nat.mkType fun k => do mkForallFVars #[k] (← build k)

/-- `∀ x, p → q` becomes `∃ x, p ∧ q`. -/
def toExistential (statement : Expr) : MetaM Expr := forallBoundedTelescope statement (some 1) fun xs body =>
  forallTelescope body fun guards conclusion => do
    mkAppM ``Exists #[← mkLambdaFVars xs (mkAndN ((← guards.mapM inferType).push conclusion).toList)]

/-- The collection that `slice` is part of, and the bounds on an `index` into it. -/
private partial def getSliceBounds (slice index : Expr) : MetaM (Expr × Array Expr) := do
  let addBound (collection bound : Expr) := do
    let (base, bounds) ← getSliceBounds collection index
    return (base, bounds.push bound)
  match_expr slice with
  | Array.toList _ array => getSliceBounds array index
  | List.take _ count list => addBound list (← mkLT index count)
  | Array.take _ array count => addBound array (← mkLT index count)
  | List.drop _ count list => addBound list (← mkLE count index)
  | Array.drop _ array count => addBound array (← mkLE count index)
  | _ => return (slice, #[← mkLT index (← mkSize slice)])

/-- `∀ x ∈ a.drop n, p x` becomes `∀ k, k < a.size → n ≤ k → p a[k]!`. -/
private def quantifyOverIndices (clause : Expr) : MetaM Expr := withIndex fun k => do
  let .forallE _ _ (.forallE _ guard body _) _ := clause | failure
  unless guard.isAppOfArity ``Membership.mem 5 && guard.appArg! == .bvar 0 && !body.hasLooseBVar 0 do failure
  if (guard.getArg! 3).hasLooseBVars then failure
  let (base, bounds) ← getSliceBounds (guard.getArg! 3) k
  mkArrowN bounds (body.instantiate #[k, ← mkElement base k])

/-- `x ∈ a` becomes `∃ k, k < a.size ∧ a[k]! = x`. Sortedness and equality with a reversal also get indices. -/
private def restateByIndex (clause : Expr) : MetaM Expr := match_expr clause with
  | Membership.mem _ _ _ collection x => do
    toExistential (← withIndex fun k => do
      let (base, bounds) ← getSliceBounds collection k
      mkArrowN bounds (← mkEq (← mkElement base k) x))
  | List.Pairwise _ relation list => withIndex fun k => withIndex fun j => do
    let (base, bounds) ← getSliceBounds list j
    mkArrowN (#[mkBelow k j] ++ bounds) (relation.beta #[← mkElement base k, ← mkElement base j])
  | Eq _ list other => withIndex fun k => do
    unless other.isAppOf ``List.reverse || list.isAppOf ``List.reverse do failure
    mkArrow (mkBelow k (← mkSize list)) (← mkEq (← mkElement list k) (← mkElement other k))
  | _ => failure

/--
The conjuncts of `p`, also under its binders and without its guards, and with `witnesses` for its existential variables.
Each may be part of an invariant.
-/
partial def collectClauses (witnesses : Array Expr) (p : Expr) : MetaM (Array Expr) := do
  let collect := collectClauses witnesses
  let collectNegated (q : Expr) : MetaM (Array Expr) := do
    let_expr Exists type predicate := q | return #[q.not?.getD (mkNot q)]
    collect (← withLocalDeclD (chooseName ["k", "j"] (← getUsedNames)) type fun x => do
      let conjuncts := splitConjunction (predicate.beta #[x])
      mkForallFVars #[x] (← mkArrowN conjuncts.pop (mkNot conjuncts.back!)))
  if let .forallE name domain body binder := p then
    let inner ← withLocalDecl name binder domain fun x => do
      let clauses ← collectClauses (if ← isProp domain then witnesses else #[]) (body.instantiate1 x)
      let unguarded := (if ← isProp domain then clauses else #[]).filter fun c =>
        (c.isEq || c.isForall && !c.isArrow && c.bindingDomain!.getAppNumArgs ≤ 1) && !c.containsFVar x.fvarId!
      return unguarded ++ (← clauses.mapM (mkForallFVars #[x] ·))
    return (← inner.flatMapM (tryBuild <| quantifyOverIndices ·)) ++ inner
  if let some matcher ← matchMatcherApp? p then
    return #[p] ++ (← matcher.alts.flatMapM fun alternative => lambdaTelescope alternative fun xs body => do
      let (bound, free) := (← collect body).partition (·.hasAnyFVar (xs.contains <| .fvar ·))
      let (#[x], #[option]) := (xs, matcher.discrs) | return free
      return free ++ (← bound.flatMapM fun clause => tryBuild do
        let guard ← mkEq option (← mkSome (← inferType x) x)
        check guard
        mkForallFVars xs (← mkArrow guard clause)))
  if let #[restated] ← tryBuild (restateByIndex (p.not?.getD p)) then
    return #[p] ++ (← collect restated)
  match_expr p with
  | And a b => return (← collect a) ++ (← collect b)
  | Or a b => return #[p] ++ (← #[a, b].flatMapM collect)
  | Iff a b =>
    let memberships := #[a, b].filter (·.isAppOf ``Membership.mem)
    return #[p] ++ (← #[a, b].flatMapM collect) ++ memberships.map mkNot
  | ite _ _ _ a b => return #[p] ++ (← #[a, b].flatMapM collect)
  | Exists type predicate =>
    let instances ← (← witnesses.filterM (hasType type)).flatMapM fun witness =>
      collectClauses (witnesses.erase witness) (predicate.beta #[witness])
    let independent ← withLocalDeclD `x type fun x => return (← collect (predicate.beta #[x])).filter (!x.occurs ·)
    return #[p] ++ (← collectNegated p) ++ instances ++ independent
  | Not a => if a.isAppOf ``Exists then collectNegated a else return #[p]
  | _ => return #[p]

/-- The indices at which `e` reads a collection, or writes one if `isWrite`. Each has no bound variable. -/
def collectIndices (e : Expr) (isWrite : Bool) : MetaM (Array Expr) := do
  let indices := (← collectApplications e).flatMap fun e =>
    if !isWrite then (if e.isAppOfArity ``GetElem?.getElem! 8 then #[e.appArg!] else #[])
    else if [``Array.swap, ``Array.swapIfInBounds].any e.isAppOf then e.getAppArgs.extract 2 4
    else if [``Array.set, ``Array.set!, ``Array.setIfInBounds, ``Array.modify, ``List.set].any e.isAppOf then
      e.getAppArgs.extract 2 3
    else #[]
  return (indices.filter (!·.hasLooseBVars)).toList.eraseDups.toArray

/--
`clause` with one of `guards` for one of its leading quantifiers over a natural number `k`. The guard is applied to
`k`, or to a term in `k` that is an index.
-/
partial def restrictQuantifiers (guards : Array (Expr → Expr)) (clause : Expr) : MetaM (Array Expr) := do
  let .forallE name domain body binder := clause | return #[]
  withLocalDecl name binder domain fun x => do
    let body := body.instantiate1 x
    let subjects ← if domain != Nat.mkType then pure #[] else
      pure (#[x] ++ (← collectIndices body false).filter fun index => index != x && x.occurs index)
    let own ← (subjects.flatMap fun subject => guards.map (· subject)).flatMapM fun guard => do
      -- A new upper bound may also replace the old one.
      let isReplaceable := body.isArrow && body.bindingDomain!.isApp && body.bindingDomain!.appFn! == guard.appFn!
      (if isReplaceable then #[body.bindingBody!, body] else #[body]).mapM (mkArrow guard ·)
    (own ++ (← restrictQuantifiers guards body)).mapM (mkForallFVars #[x] ·)

def removeRepeatedGuards : Expr → Expr
  | .forallE name domain body binder =>
    let body := removeRepeatedGuards body
    if body.isForall && body.bindingDomain! == domain.liftLooseBVars 0 1 && !body.hasLooseBVar 0 then
      body.lowerLooseBVars 1 1
    else .forallE name domain body binder
  | e => e

/-- States Boolean connectives and array operations as propositions about lists. -/
def normalizeSpecification (specification : Expr) : MetaM Expr := do
  let mut theorems : SimpTheorems := {}
  for name in [`List.all_eq_true, `List.any_eq_true, `Array.all_eq_true', `Array.any_eq_true', `decide_eq_true_eq,
      `Bool.and_eq_true, `Bool.or_eq_true, `beq_iff_eq, `bne_iff_ne, `List.mem_range, `List.mem_range'_1,
      `List.elem_iff, `List.contains_iff_mem, `List.isPerm_iff, `Array.mem_def, `and_imp, `Nat.zero_add,
      `Nat.zero_le, `true_and, `Id.run_pure, `Bool.false_eq_true, `eq_self, `false_iff,
      `iff_false, `true_iff, `iff_true, `Classical.not_not] do
    if (← getEnv).contains name then theorems ← theorems.addConst name
  theorems ← theorems.addConst ``List.nodup_iff_pairwise_ne
  theorems ← theorems.addConst ``Array.foldl_toList (inv := true)
  return (← simp specification (← Simp.mkContext {} #[theorems] (← getSimpCongrTheorems))).1.expr

end LspProver.Conjecture
