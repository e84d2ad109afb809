import LspProver.Conjecture.Clauses

/-! The candidate invariants that follow from a loop's variables and its body, whatever its postcondition. -/
open Lean Meta

namespace LspProver.Conjecture

structure LoopVariables where
  /-- The parameters that change between iterations, or their components, and the value of each in the goal's call. -/
  state : Array Expr
  initial : Array Expr
  /-- For a loop that consumes a list: the whole list, and a ghost variable for its consumed prefix. -/
  consumed? : Option (Expr × Expr)
  /-- The terms over `state` that the loop returns. -/
  exits : Array Expr := #[]
  /-- One iteration, as a term over `state`. -/
  body : Expr
  /-- The variable for the loop's result in the specification, unless that is stated over `state`. -/
  result? : Option Expr := none

private def LoopVariables.getChanging (loop : LoopVariables) : Array Expr :=
  loop.state ++ (loop.consumed?.map (·.2)).toArray

def LoopVariables.getChangingVariables (loop : LoopVariables) : Array Expr :=
  (loop.getChanging.foldl collectFVars {}).fvarIds.map .fvar

/-- Also removes duplicates. -/
def sortBySize (terms : Array Expr) : Array Expr :=
  let distinct := terms.foldl (init := (#[], ({} : Std.HashSet Expr))) fun (kept, seen) e =>
    if seen.contains e then (kept, seen) else (kept.push (e.sizeWithoutSharing, e), seen.insert e)
  ((distinct.1.toList.mergeSort (·.1 ≤ ·.1)).map (·.2)).toArray

/-- The natural numbers among `terms`, and the sizes of the collections. -/
private def getNumbers (terms : Array Expr) : MetaM (Array Expr) := terms.flatMapM fun term => do
  if ← hasType Nat.mkType term then return #[term] else tryBuild (mkSize term)

/-- The two sides of each `<`, `≤`, `>` and `≥` in `e`. -/
def collectComparisons (e : Expr) : Array (Expr × Expr) := runST fun σ => do
  let found : ST.Ref σ (Array (Expr × Expr)) ← ST.mkRef #[]
  e.forEach (ω := σ) (m := ST σ) fun e => do
    if [``LT.lt, ``LE.le, ``GT.gt, ``GE.ge].any (e.isAppOfArity · 4) then
      found.modify (·.push (e.appFn!.appArg!, e.appArg!))
  found.get

private def getElementType (e : Expr) (containers := [``List, ``Array]) : MetaM Expr := do
  let type ← whnfR (← inferType e)
  if containers.any (type.isAppOfArity · 1) then return type.appArg! else failure

private def quantifyOverElements (list : Expr) (build : Expr → MetaM Expr) : MetaM Expr := do
  withLocalDeclD (chooseName ["y", "z"] (← getUsedNames)) (← getElementType list) fun y => do
    mkForallFVars #[y] (← mkArrow (← mkMember list y) (← build y))

def instantiateTemplates (loop : LoopVariables) (inputs : Array Expr) : MetaM (Array Expr) := do
  let changing ← getNumbers loop.getChanging
  let constant := ((← getNumbers inputs) ++ (← loop.initial.filterM (hasType Nat.mkType))).toList.eraseDups.toArray
  let mut found := #[]
  for (x, index) in changing.zipIdx do
    for y in constant ++ changing.eraseIdx! index do
      found := found ++ #[mkNatEq x y, mkNatLE x y, mkNatLE y x, mkBelow x y, mkNatEq (mkNatAdd x (mkNatLit 1)) y]
    for y in changing.extract (index + 1) do
      for z in constant do
        found := found ++ #[mkNatEq (mkNatAdd x y) z, mkNatEq (mkNatSucc (mkNatAdd x y)) z,
          mkNatEq x (mkNatAdd y z), mkNatEq y (mkNatAdd x z)]
      -- The fuel of a loop suffices for its remaining iterations.
      found := found ++ (constant ++ changing).map (mkNatLE · (mkNatAdd x y))
  for (a, b) in collectComparisons loop.body do
    if ← pure (!a.hasLooseBVars && !b.hasLooseBVars) <&&> hasType Nat.mkType a then
      found := found ++ #[mkNatLE a b, mkNatLE b a, mkNatLE a (mkNatSucc b), mkNatLE b (mkNatSucc a)]
  for (x, start) in loop.state.zip loop.initial do
    if ← hasType Nat.mkType x then found := found.push (mkBelow (mkNatLit 0) x)
    if ← hasType Int.mkType x then
      found := found ++ #[← mkLE start x, ← mkLE x start, ← mkLT (mkIntLit 0) x] ++
        (← changing.mapM (mkLT x <| mkIntNatCast ·))
    for (y, otherStart) in (loop.state.zip loop.initial).filter (·.1.lt x) do
      if ← hasType Nat.mkType x <&&> hasType Nat.mkType y then
        found := found.push (mkNatEq (mkNatAdd x y) (mkNatAdd start otherStart))
      found := found ++ (← tryBuild do
        let [first, second] ← [x, y].mapM fun z => do mkEq z (← mkNone (← getElementType z [``Option])) | failure
        return mkOr first second)
    if let some (_, consumed) := loop.consumed? then
      found := found ++ (← #[pure consumed, mkAppM ``List.reverse #[consumed], mkAppM ``List.sum #[consumed]].flatMapM
        fun summary => tryBuild do mkEq x (← summary))
      if ← hasType (← inferType consumed) x then
        found := found ++ (← #[(x, consumed), (consumed, x)].mapM fun (a, b) => quantifyOverElements a (mkMember b))
  return found

/-- The values that the state holds: each variable, and the element of each of `collections` at each index. -/
def getValues (loop : LoopVariables) (collections : Array Expr) : MetaM (Array Expr) := do
  let indices ← loop.state.filterM (hasType Nat.mkType)
  return loop.state ++ (← collections.flatMapM fun collection => indices.flatMapM (tryBuild <| mkElement collection ·))

/-- That one of `values` is a bound of, or equal to, all elements that the loop has passed, or is one of them. -/
def proposeExtrema (loop : LoopVariables) (values collections prefixes : Array Expr) : MetaM (Array Expr) := do
  let indices ← loop.state.filterM (hasType Nat.mkType)
  (← values.filterM fun value => hasType Nat.mkType value <||> hasType Int.mkType value).flatMapM fun value => do
    let type ← inferType value
    let hasElements (collection : Expr) := return (← whnfR (← inferType collection)).getAppArgs == #[type]
    let mut found ← (← values.filterM fun other => pure (other != value) <&&> hasType type other).flatMapM fun other =>
      return #[← mkLE value other, ← mkLT value other]
    let relations := #[(mkLE · value), (mkLE value ·), (mkEq · value)]
    let starts := (loop.state.idxOf? value).toArray.map (loop.initial[·]!)
    let orInitial (clause : Expr) : MetaM (Array Expr) :=
      return #[clause] ++ (← starts.mapM fun start => return mkOr (← mkEq value start) clause)
    for elements in ← prefixes.filterM hasElements do
      found := found ++ (← orInitial (← mkMember elements value)) ++ (← relations.mapM (quantifyOverElements elements))
    for collection in ← collections.filterM hasElements do
      for index in indices do
        let clauses ← relations.mapM fun relate => withIndex fun k => do
          mkArrow (mkBelow k index) (← relate (← mkElement collection k))
        found := found ++ clauses ++ (← orInitial (← toExistential clauses.back!))
    return found

/-- That a hash table has the elements that the loop has passed as its keys, with their counts or their indices. -/
def proposeTables (loop : LoopVariables) (specification : Expr) : MetaM (Array (Array Expr)) := do
  let tables ← loop.state.filterM fun x => return [`Std.HashSet, `Std.HashMap].any (← inferType x).isAppOf
  let arrays ← (← collectVariables #[specification]).filterM isCollection
  let indices ← loop.state.filterM (hasType Nat.mkType)
  let used ← getUsedNames
  let (y, k) := (mkIdent (chooseName ["y", "z"] used), mkIdent (chooseName ["k", "j"] used))
  let build (terms : Array Expr) (template : Array Term → MetaM Term) := tryBuild do
    let names := (Array.range terms.size).map fun index => Name.mkSimple s!"_x{index}"
    withLocalDeclsDND (names.zip (← terms.mapM (inferType ·))) fun xs =>
      return (← elaborateTerm (← template (names.map (mkIdent ·)))).replaceFVars xs terms
  tables.flatMapM fun table => do
    let forPrefix (template : Term → Term → MetaM Term) :=
      loop.consumed?.toArray.flatMapM fun (_, consumed) => build #[table, consumed] fun x => template x[0]! x[1]!
    let forIndex (template : Term → Term → Term → MetaM Term) := arrays.flatMapM fun array =>
      indices.flatMapM fun index => build #[table, array, index] fun x => template x[0]! x[1]! x[2]!
    return #[(← forPrefix fun m pre => `(∀ $y:ident, $y ∈ $m ↔ $y ∈ $pre)) ++
        (← forIndex fun m a i => `(∀ $k:ident, $k < $i → $a[$k]! ∈ $m)),
      ← forPrefix fun m pre => `(∀ $y:ident, ($m).getD $y 0 = List.count $y $pre),
      (← forIndex fun m a i => `(∀ $y:ident ($k : Nat), $m[$y]? = some $k → $k < $i ∧ $a[$k]! = $y)) ++
        (← forIndex fun m a i => `(∀ $y:ident, $y ∈ $m → ∃ $k:ident, $k < $i ∧ $a[$k]! = $y))]

/-- `i ≤ a.size` for each index and each collection among `inputs`. -/
def proposeBounds (state inputs : Array Expr) : MetaM (Array Expr) := do
  let sizes ← inputs.flatMapM (tryBuild <| mkSize ·)
  return (← state.filterM (hasType Nat.mkType)).flatMap fun index => sizes.map (mkNatLE index)

/-- Natural numbers that an iteration of `body` may decrease, the simplest first. -/
def proposeMeasures (state : Array Expr) (body : Expr) : MetaM (Array Expr) := do
  let changing ← getNumbers state
  let numbers ← getNumbers (← collectVariables #[body])
  let compared := (collectComparisons body).filter fun (a, b) => !a.hasLooseBVars && !b.hasLooseBVars
  let pairs := compared.flatMap (fun (a, b) => #[(a, b), (b, a)]) ++ changing.flatMap fun x => numbers.map (x, ·)
  let differences ← pairs.flatMapM fun (lower, upper) => do
    if ← hasType Nat.mkType lower then return #[mkNatSub upper lower, mkNatSub (mkNatAdd upper (mkNatLit 1)) lower]
    unless ← hasType Int.mkType lower do return #[]
    return #[mkIntSub upper lower, mkIntSub (mkIntAdd upper (mkIntLit 1)) lower].map (mkApp (mkConst ``Int.toNat))
  return changing ++ sortBySize differences

/-- That each condition of the loop's body has been true, or false, at all indices or elements passed or stored. -/
def proposeConditions (loop : LoopVariables) : MetaM (Array Expr) := do
  let scope ← getLCtx
  collectFromSubterms loop.body fun e => do
    unless e.isIte || e.isDIte do return #[]
    let condition := e.getArg! 1
    let #[x] := ((collectFVars {} condition).fvarIds.map Expr.fvar).filter fun x =>
      loop.state.contains x || !scope.containsFVar x | return #[]
    #[condition, mkNot condition].flatMapM fun condition => do
      let overElements ← loop.getChanging.flatMapM fun collection => tryBuild do
        unless ← pure (!loop.state.contains x) <&&> hasType (← getElementType collection) x do failure
        quantifyOverElements collection (pure <| condition.replaceFVar x ·)
      unless ← hasType Nat.mkType x do return overElements
      -- A variable of a pattern may be the predecessor of any counter.
      let counters ← (loop.state.zip loop.initial).filterM fun (counter, _) =>
        pure (counter == x || !loop.state.contains x) <&&> hasType Nat.mkType counter
      let overIndices ← counters.flatMapM fun (counter, start) =>
        let ranges : Array (Expr → Array Expr) := if start.nat? == some 0 then #[(#[mkBelow · counter])] else #[
          fun k => #[mkBelow k counter, mkNatLE start k], fun k => #[mkBelow k start, mkNatLE counter k],
          fun k => #[mkBelow counter k, mkNatLE k start]]
        ranges.mapM fun getGuards => withIndex fun k => mkArrowN (getGuards k) (condition.replaceFVar x k)
      return overElements ++ overIndices

end LspProver.Conjecture
