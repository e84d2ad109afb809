import LspProver.Conjecture.Templates

/-! Candidate invariants of a loop: the clauses of the postcondition restricted to the work done, and templates. -/
open Lean Meta

namespace LspProver.Conjecture

structure Candidates where
  /--
  Groups of clauses, of which the first that holds is always used. Tests often cannot show that a clause about a
  collection is needed, because few mutated states satisfy the other clauses.
  -/
  preferred : Array (Array Expr)
  others : Array Expr

def Candidates.filter (candidates : Candidates) (isKept : Expr → Bool) : Candidates :=
  { preferred := candidates.preferred.map (·.filter isKept), others := candidates.others.filter isKept }

/-- The terms in `k` of each clause `∀ k : Nat, …`, other than elements, at the last index that precedes `index`. -/
private def collectLatestTerms (clauses : Array Expr) (index : Expr) :
    MetaM (Array Expr) := clauses.flatMapM fun clause => do
  unless clause.isForall && clause.bindingDomain! == Nat.mkType do return #[]
  forallTelescope clause fun xs conclusion => do
    let some (_, left, right) := conclusion.eq? | return #[]
    let terms := #[left, right].filter fun e =>
      xs[0]!.occurs e && !(xs.extract 1).any (·.occurs e) && !e.isAppOf ``GetElem?.getElem!
    return terms.map fun term =>
      (replaceTerm term (mkNatAdd xs[0]! (mkNatLit 1)) index).replaceFVar xs[0]! (mkNatSub index (mkNatLit 1))

/-- The subterms of `specification` that have variables, none of which the loop changes. -/
private def collectConstantTerms (loop : LoopVariables) (specification : Expr) : MetaM (Array Expr) := do
  let unknowns := loop.getChangingVariables ++ loop.result?.toArray
  return (← collectApplications specification).filter fun e =>
    e.hasFVar && !e.hasLooseBVars && !unknowns.any (·.occurs e)

private def isArrayTraversal (e : Expr) : Bool :=
  [``Array.filter, ``Array.filterMap, ``Array.map, ``Array.count, ``Array.countP, ``Array.sum].any e.isAppOf

/-- Each list of `specification` that the loop may traverse, with the part of it that the loop has then passed. -/
private def getPrefixes (loop : LoopVariables) (specification : Expr) : MetaM (Array (Expr × Expr)) := do
  if let some consumed := loop.consumed? then return #[consumed]
  let inputs := (← collectVariables #[specification]).filter fun x =>
    !loop.getChangingVariables.contains x && loop.result? != x
  let terms ← collectConstantTerms loop specification
  let traversed ← (inputs.filter fun x => terms.any fun e => isArrayTraversal e && e.getAppArgs.contains x).flatMapM
    (tryBuild <| mkAppM ``Array.toList #[·])
  let lists ← (inputs ++ terms ++ traversed).filterM fun e => return (← inferType e).isAppOf ``List
  (← loop.state.filterM (hasType Nat.mkType)).flatMapM fun index =>
    lists.mapM fun list => return (list, ← mkAppM ``List.take #[index, list])

/-- `clause` for each of `prefixes` in place of its list: everywhere, and only as the range of a quantifier. -/
private def restrictLists (prefixes : Array (Expr × Expr)) (clause : Expr) : Array Expr :=
  prefixes.flatMap fun (list, passed) =>
    let quantified := clause.replace fun e =>
      if e.isAppOfArity ``Membership.mem 5 && e.getArg! 3 == list && e.appArg!.isBVar then replaceTerm e list passed
      else none
    #[replaceTerm clause list passed, quantified].filter (· != clause)

/-- The templates, and the clauses of `specification`. -/
private def proposeUnguarded (loop : LoopVariables) (specification : Expr) : MetaM (Array Expr × Array Expr) := do
  let unknowns := loop.getChangingVariables ++ loop.result?.toArray
  let sources := loop.initial ++ (loop.consumed?.map (·.1)).toArray ++ #[specification]
  let inputs ← (← collectVariables sources).filterM fun x => return !unknowns.contains x && !(← isProof x)
  let subterms ← collectConstantTerms loop specification
  let collections ← inputs.filterM isCollection
  let values ← getValues loop collections
  let mut clauses ← collectClauses loop.state specification
  if let some result := loop.result? then
    let results ← (values ++ loop.exits).toList.eraseDups.toArray.filterM (hasType (← inferType result))
    -- A variable may cache a function of the result, such as a power.
    for term in (← collectApplications specification).filter fun e => result.occurs e && !e.hasLooseBVars do
      clauses := clauses ++ (← (← loop.state.filterM (hasType (← inferType term))).mapM (mkEq · term))
    clauses := clauses.flatMap fun clause =>
      if result.occurs clause then results.map (clause.replaceFVar result) else #[clause]
  let indices := (← loop.state.filterM (hasType Nat.mkType)) ++ (← loop.consumed?.toArray.mapM (mkSize ·.2))
  let latest ← indices.flatMapM (collectLatestTerms clauses)
  let mut (frames, totals) := ((#[] : Array Expr), (#[] : Array (Expr × Expr)))
  for x in loop.state do
    let type ← inferType x
    let values ← subterms.filterM (hasType type)
    clauses := clauses ++ (← (values ++ (← latest.filterM (hasType type))).mapM (mkEq x))
    totals := totals ++ values.map (x, ·)
    -- The frame condition: the elements that the loop has not reached are unchanged.
    for input in ← (loop.initial ++ inputs).toList.eraseDups.filterM (hasType type) do
      frames := frames ++ (← tryBuild <| withIndex fun k => do
        mkArrow (mkBelow k (← mkSize x)) (← mkEq (← mkElement x k) (← mkElement input k)))
  let cursors := (indices ++ (← collectIndices loop.body true)).toList.eraseDups.toArray
  -- A cursor that starts at a numeral counts up. Another may count down, with the last element passed above it.
  let descending := cursors.filter fun cursor =>
    !(loop.state.zip loop.initial).any fun (x, start) => x == cursor && start.nat?.isSome
  -- For a cursor `n - 1 - i`, the subtraction would be truncated after the last iteration.
  let mirrored := descending.filterMap fun cursor => match_expr cursor with
    | HSub.hSub _ _ _ _ last index => some fun k => mkBelow last (mkNatAdd k index)
    | _ => none
  let lower := cursors.map mkNatLE ++ descending.map mkBelow ++ mirrored
  let upper := cursors.map (flip mkBelow) ++ descending.map (flip mkNatLE)
  clauses := sortBySize (clauses ++ frames)
  let numbers ← inputs.filterM (hasType Nat.mkType)
  let bounds := numbers ++ (← inputs.flatMapM (tryBuild <| mkSize ·))
  let countdowns := (loop.state.zip loop.initial).filter fun (_, start) => numbers.contains start
  let substitutions := (indices ++ countdowns.map fun (counter, start) => mkNatSub start counter).flatMap fun index =>
    bounds.map (·, index) ++ numbers.map (·, mkNatSub index (mkNatLit 1)) ++ numbers.map (·, mkNatSucc index)
  let restricted := (← clauses.flatMapM (restrictQuantifiers (upper ++ lower))) ++
    (← (← frames.flatMapM (restrictQuantifiers lower)).flatMapM (restrictQuantifiers upper))
  let substituted := clauses.flatMap (restrictLists (← getPrefixes loop specification)) ++
    substitutions.flatMap fun (old, new) => clauses.map (replaceTerm · old new)
  -- A counter that starts at an input measures the remaining work, which the accumulator completes.
  let remainders ← (loop.state.zip loop.initial).flatMapM fun (counter, start) => do
    unless start.isFVar && start != counter && (← hasType Nat.mkType start) do return #[]
    let completed ← (totals.filter fun (x, total) => x != counter && start.occurs total).flatMapM fun (x, total) =>
      #[mkAdd, mkMul].flatMapM fun combine => tryBuild do mkEq (← combine x (total.replaceFVar start counter)) total
    -- For an equation that is linear in the accumulator, its sides differ by as much as for the remaining work.
    let balanced ← (clauses.filter (!counter.occurs ·)).flatMapM fun clause => tryBuild do
      let some (_, left, right) := clause.eq? | failure
      let (variables, values) := ((loop.state.zip loop.initial).filter (·.1.isFVar)).unzip
      let toRemaining (side : Expr) := (side.replaceFVars variables values).replaceFVar start counter
      mkEq (← mkAdd left (toRemaining right)) (← mkAdd right (toRemaining left))
    return completed ++ balanced
  -- A counter may be the difference between the sides of an equation, for the elements that the loop has passed.
  let differences ← (substituted.filterMap (·.eq?)).flatMapM fun (type, left, right) => do
    unless (type == Nat.mkType || type == Int.mkType) && !loop.state.any (fun x => x.occurs left || x.occurs right) do
      return #[]
    (← loop.state.filterM (hasType type)).flatMapM fun x =>
      return #[← mkEq (← mkAdd left x) right, ← mkEq left (← mkAdd right x)]
  -- A loop that rewrites its inputs, such as Euclid's, conserves a term of them.
  let (copies, originals) := ((loop.state.zip loop.initial).filter fun (x, start) => start.isFVar && start != x).unzip
  -- An existential statement needs a new witness in each iteration, which an induction finds more easily.
  let isConservable (e : Expr) := originals.any (·.occurs e) && !e.isAppOf ``Exists
  let conserved ← (subterms.filter isConservable).flatMapM fun e => tryBuild do
    let current := e.replaceFVars originals copies
    if ← isProp e then return mkIff current e else mkEq current e
  let prefixes := loop.consumed?.toArray.flatMap fun (list, consumed) =>
    #[consumed] ++
      (subterms.filter fun e => e.isAppOfArity ``List.cons 3 && e.appArg! == list).map (.app ·.appFn! consumed)
  let extrema ← proposeExtrema loop values (if prefixes.isEmpty then collections else #[]) prefixes
  return (← instantiateTemplates loop inputs,
    clauses ++ restricted ++ substituted ++ remainders ++ differences ++ conserved ++ extrema)

/-- The clauses of `specification` for one value of a Boolean state variable, or one constructor of an option. -/
private def proposeGuarded (loop : LoopVariables) (specification : Expr) (clauses : Array Expr) : MetaM (Array Expr) :=
  loop.state.flatMapM fun x => do
    let guardBy (values : Array Expr) := values.flatMapM fun value => do
      let guard ← mkEq x value
      (clauses.filter (!x.occurs ·)).mapM (mkArrow guard ·)
    match_expr ← whnfR (← inferType x) with
    | Bool => guardBy #[toExpr true, toExpr false]
    | Option type =>
      let present ← withLocalDeclD (chooseName ["v", "w"] (← getUsedNames)) type fun v => do
        let loop := { loop with
          state := loop.state.push v, initial := loop.initial.push (if type == Nat.mkType then mkNatLit 0 else v) }
        let (templates, clauses) ← proposeUnguarded loop specification
        let guard ← mkEq x (← mkSome type v)
        ((templates ++ clauses).filter v.occurs).mapM fun clause => do mkForallFVars #[v] (← mkArrow guard clause)
      return (← guardBy #[← mkNone type]) ++ present
    | _ => return #[]

/-- Whether `e` states membership or sortedness for a slice. `grind` does better with statements about indices. -/
private def hasSlicePredicate (e : Expr) : Bool := Option.isSome <| e.find? fun e =>
  let isSlice (e : Expr) :=
    (e.find? fun e => [``List.take, ``List.drop, ``Array.take, ``Array.drop].any e.isAppOf).isSome
  (e.isAppOfArity ``Membership.mem 5 && isSlice (e.getArg! 3)) ||
    (e.isAppOfArity ``List.Pairwise 3 && isSlice e.appArg!)

private def reduceProjections (e : Expr) : MetaM Expr := Core.transform e (post := fun e => do
  let isReducible (projection : Name) := e.isAppOfArity projection 3 && e.appArg!.isAppOfArity ``Prod.mk 4
  if isReducible ``Prod.fst then return .done (e.appArg!.getArg! 2)
  return .done (if isReducible ``Prod.snd then e.appArg!.appArg! else e))

private def proposePreferred (loop : LoopVariables) (specification : Expr) : MetaM (Array (Array Expr)) := do
  -- A counter or a second list advances with the consumed list.
  let lengths ← loop.consumed?.toArray.flatMapM fun (list, consumed) => do
    let length ← mkSize consumed
    ((loop.state.zip loop.initial).filter (·.2 != list)).flatMapM fun (x, start) => tryBuild do
      if ← hasType Nat.mkType x then
        return #[mkNatEq x (if start.nat? == some 0 then length else mkNatAdd start length)]
      if start.hasFVar then return #[← mkEq x (← mkAppM ``List.drop #[length, start])] else failure
  let prefixes ← getPrefixes loop specification
  -- That the variable `x` has the value of a term of `source` for the elements that the loop has passed.
  let define (source x : Expr) : MetaM (Array Expr) := do
    let terms := prefixes.map (·.1) ++ (← collectConstantTerms loop source).filter (!·.isAppOf ``List.length)
    let terms ← terms.filterM (hasType (← inferType x))
    -- A function of an array is restated for its list, since it may have the array's size as a hidden argument.
    let ofArrays ← prefixes.flatMapM fun (list, passed) => do
      unless list.isAppOfArity ``Array.toList 2 do return #[]
      (terms.filter fun e => list.appArg!.occurs e && !list.occurs e && !e.isAppOf ``GetElem?.getElem!).mapM fun e => do
        let restricted := replaceTerm e list.appArg! (← mkAppM ``List.toArray #[passed])
        return (← simp restricted (← Simp.Context.mkDefault)).1.expr
    (terms.flatMap (restrictLists prefixes) ++ ofArrays.filter (!·.isAppOf ``Min.min)).mapM (mkEq x)
  let collections ← loop.state.filterM isCollection
  let exits := loop.exits.filter fun e => e.isFVar ||
    collections.any fun x => x.occurs e && loop.consumed?.all (·.1 != loop.initial[loop.state.idxOf x]!)
  let conjuncts ← (splitConjunction specification).mapM fun conjunct => do
    let variants ← loop.result?.elim (pure #[conjunct]) fun result => do
      (← exits.filterM (hasType (← inferType result))).mapM (reduceProjections <| conjunct.replaceFVar result ·)
    let definitions ← (loop.state.filter fun x => variants.any x.occurs).flatMapM (define conjunct)
    return definitions ++ variants.flatMap (restrictLists prefixes) ++ variants
  -- A loop that exits at the first violation of a property has passed none.
  let passed ← loop.consumed?.toArray.mapM fun (list, consumed) => do
    let properties := (← collectClauses #[] specification).filter fun clause =>
      (clause.isForall || clause.isAppOf ``List.Pairwise) &&
        !(loop.getChangingVariables ++ loop.result?.toArray).any (·.occurs clause)
    return sortBySize (properties.map (replaceTerm · list consumed))
  let definitions := (← proposeTables loop specification) ++ (← loop.state.mapM (define specification))
  return lengths ++ passed ++ definitions ++ conjuncts.map (·.filter fun clause =>
    collections.any (·.occurs clause) || (loop.consumed?.isSome && !clause.isForall))

/-- Candidates over the variables of `loop`. Those from `specification` come first, and among them the smallest. -/
def proposeInvariants (loop : LoopVariables) (specification : Expr) : MetaM Candidates := do
  let specification ← normalizeSpecification specification
  let (templates, clauses) ← proposeUnguarded loop specification
  let conditions ← proposeConditions loop
  let preferred ← proposePreferred loop specification
  let groups := #[templates ++ clauses, conditions, ← proposeGuarded loop specification (clauses ++ conditions)]
  let changing := loop.getChangingVariables
  return Candidates.filter
    { preferred, others := groups.flatMap fun group => sortBySize (group.map removeRepeatedGuards) }
    fun e => e.hasAnyFVar (changing.contains <| .fvar ·) && !hasSlicePredicate e

end LspProver.Conjecture
