import LspProver.Refute.Arithmetic

/-! Enumerates the values of a type by size, without requiring an instance. -/
open Lean Meta

namespace LspProver.Refute

inductive Role where
  | proof
  | value
  /-- The variable does not occur, so one value is enough. -/
  | unused
  deriving BEq, Inhabited

def getRoles (type : Expr) (detectsUnused : Bool) : MetaM (List Role) := forallTelescope type fun xs result => do
  let types := (← xs.mapM inferType).push result
  xs.toList.mapM fun x => do
    if ← isProof x then return .proof
    return if detectsUnused && !types.any (·.containsFVar x.fvarId!) then .unused else .value

private def mkNumeral? (type : Expr) (n : Nat) : MetaM (Option Expr) := tryElaborate? (mkNumeral type n)

private def characters : Array Char := #['a', 'b', ' ', '0', 'A', 'z', '\n', 'é']

/-- A proof of a proposition that evaluates to true. -/
def proveByDecide? (p : Expr) : MetaM (Option Expr) := do
  let some (p, decision) := (← attachDecidable p).bind getDecidable? | return none
  unless (← decideInKernel p decision (← getLimits).evaluationHeartbeats) == some true do return none
  return mkDecideProofFrom p decision

def signedWidths : List (Name × Nat) := [(``Int8, 8), (``Int16, 16), (``Int32, 32), (``Int64, 64)]

private def unsignedWidths : List (Name × Nat) := [(``UInt8, 8), (``UInt16, 16), (``UInt32, 32), (``UInt64, 64)]

/-- The numerals of `size`. Size 3 also has the goal's literals, and `maximum?` if the type is bounded. -/
private def getNumerals (type : Expr) (size : Nat) (maximum? : Option Nat) : TestM (Array Expr) := do
  let goalLiterals : Array Nat ← read
  let candidates := if size == 3 then size :: goalLiterals.toList ++ (maximum?.filter (· > size)).toList else [size]
  (candidates.eraseDups.filter fun n => maximum?.all (n ≤ ·)).toArray.filterMapM (mkNumeral? type ·)

private def enumerateNumbers (type : Expr) (size : Nat) : TestM (Array Expr) := do
  let name := type.getAppFn.constName?.getD .anonymous
  if name == ``BitVec then
    let some width := (← withLimit (·.elaborationHeartbeats) type.appArg! (normalizeValue type.appArg!)).nat?
      | return #[]
    return ← getNumerals type size (some (2 ^ width - 1))
  if let some width := unsignedWidths.lookup name then return ← getNumerals type size (some (2 ^ width - 1))
  let maximum? : Option Nat := (signedWidths.lookup name).map fun width => 2 ^ (width - 1) - 1
  let positive ← getNumerals type size maximum?
  let minimumMagnitude ← (maximum?.filter fun _ => size == 3).toArray.filterMapM fun maximum =>
    mkNumeral? type (maximum + 1)
  let negative ← if size == 0 then pure #[]
    else (positive ++ minimumMagnitude).filterMapM fun n => tryElaborate? (mkAppM ``Neg.neg #[n])
  return positive ++ negative

/-- The fractions `±p / q` with `p + q = size + 1`. Size 3 also has the goal's literals and their reciprocals. -/
private def enumerateRationals (type : Expr) (size : Nat) : TestM (Array Expr) := do
  let goalLiterals : Array Nat ← read
  let fractions := (Array.range (min size (← getLimits).maxDenominator)).filterMap fun index =>
    if (size - index).gcd (index + 1) == 1 then some (mkRat (size - index : Nat) (index + 1)) else none
  let positive := fractions ++ if size == 3 then goalLiterals.flatMap fun (n : Nat) => #[mkRat n 1, mkRat 1 n] else #[]
  (if size == 0 then #[0] else positive ++ positive.map (- ·)).filterMapM (mkNumber? type)

/--
The sublists of `values` for which the numbers of chosen and skipped values sum to `size`. With `allowsRepeats`, a value
may be chosen again.
-/
private def enumerateSublists (allowsRepeats : Bool) : (size : Nat) → (values : List Expr) → List (List Expr)
  | 0, _ => [[]]
  | _, [] => []
  | size + 1, value :: rest =>
    (if size == 0 then [] else enumerateSublists allowsRepeats size rest) ++
      (enumerateSublists allowsRepeats size (if allowsRepeats then value :: rest else rest)).map (value :: ·)

/-- Literals `{a, b}` of the `Finset` or `Multiset` `type`, with elements from `values`. -/
private def enumerateSets (type : Expr) (values : Array Expr) (size : Nat) : MetaM (Array Expr) :=
  withLimit (·.reductionHeartbeats) #[] do
  let empty ← mkAppOptM ``EmptyCollection.emptyCollection #[type, none]
  if size == 0 then return #[empty]
  let singleton ← mkAppOptM ``Singleton.singleton #[type.appArg!, type, none]
  let insert ← mkAppOptM ``Insert.insert #[type.appArg!, type, none]
  return (enumerateSublists (type.isAppOf `Multiset) size values.toList).toArray.map fun elements =>
    elements.dropLast.foldr (mkApp2 insert) (mkApp singleton elements.getLast!)

mutual

/--
Calls `visit` with each assignment to the binders of `type` whose sizes sum to `size`, and with the remaining type,
until it returns true. `prove` returns a proof of a hypothesis, or `none` to reject the assignment.
-/
partial def forEachAssignment (prove : Expr → TestM (Option Expr)) (visit : Array Expr → Expr → TestM Bool)
    (type : Expr) (roles : List Role) (size : Nat) (assigned : Array Expr := #[]) : TestM Bool := do
  Core.checkSystem "counterexample"
  let (role :: rest, .forallE _ domain body _) := (roles, type.consumeMData) | pure (size == 0) <&&> visit assigned type
  let next (size : Nat) (value : Expr) :=
    forEachAssignment prove visit (body.instantiate1 value) rest size (assigned.push value)
  match role with
  | .proof => (← prove domain).toList.anyM (next size)
  | .unused => (← getAnyValue? domain).toList.anyM (next size)
  | .value =>
    (if rest.contains .value then List.range (size + 1) else [size]).anyM fun valueSize => do
      (← getValues domain valueSize).anyM (next (size - valueSize))

partial def getValues (type : Expr) (size : Nat) : TestM (Array Expr) := do
  if let some cached := (← get).values[(type, size)]? then return cached
  -- The empty entry terminates a recursion that does not decrease `size`.
  modify fun cache => { cache with values := cache.values.insert (type, size) #[] }
  let found ← enumerateValues type size
  modify fun cache => { cache with values := cache.values.insert (type, size) found }
  return found

partial def getAnyValue? (type : Expr) : TestM (Option Expr) :=
  (List.range 4).findSomeM? fun size => return (← getValues type size)[0]?

/-- About `count` distinct values of the smallest sizes. Numbers are sorted by magnitude, so large literals are last. -/
partial def getFirstValues (type : Expr) (count : Nat) : TestM (Array Expr) := do
  -- The annotation separates this entry from those of `getValues`.
  let key := (mkAnnotation `first type, count)
  if let some cached := (← get).values[key]? then return cached
  let mut found := #[]
  for size in [0:count] do
    if found.size ≥ count then break
    found := found ++ (← getValues type size).filter (!found.contains ·)
  if isNumberType type then
    let keyed ← found.toList.mapM fun value => do
      let number := (← (evaluateNumber none value).run).getD 0
      return (number.num.natAbs + number.den, value)
    found := ((keyed.mergeSort (·.1 ≤ ·.1)).map (·.2)).toArray
  modify fun cache => { cache with values := cache.values.insert key found }
  return found

partial def enumerateValues (originalType : Expr) (size : Nat) : TestM (Array Expr) := do
  if (← isClass? originalType).isSome then
    if let some found ← findInstance? originalType then return if size == 0 then #[found] else #[]
  let reduced ← whnfR originalType
  if reduced.isAppOfArity `Finset 1 || reduced.isAppOfArity `Multiset 1 then
    let maxSize := (← getLimits).maxSetSize
    return ← if size > maxSize then pure #[] else enumerateSets reduced (← getFirstValues reduced.appArg! maxSize) size
  let type ← whnfD originalType
  if ← pure (isDenseType type) <&&> isLibraryTerm type then return ← enumerateRationals type size
  -- `ZMod n` reduces to `Fin n` or `Int`, but lemmas and tactics apply only to its own numerals.
  let getNumeralType (type : Expr) := if reduced.isAppOf `ZMod then reduced else type
  if type.isProp then return #[mkConst ``False, mkConst ``True].extract size (size + 1)
  if type.isForall then return ← enumerateFunctions type size
  match_expr type with
  | Char =>
    let added := (← get).characters.filter (!characters.contains ·)
    return (characters.extract size (size + 1) ++ added.extract size (size + 1)).map toExpr
  | String =>
    let lists ← getValues (mkApp (mkConst ``List [0]) (mkConst ``Char)) size
    lists.filterMapM fun list => list.listLit?.mapM fun (_, chars) =>
      return toExpr (String.ofList (← chars.filterMapM (getCharValue? ·)))
  | Array element =>
    let levels := type.getAppFn.constLevels!
    let lists ← getValues (mkApp (mkConst ``List levels) element) size
    return lists.map (mkApp2 (mkConst ``List.toArray levels) element)
  | Fin bound =>
    let some bound := (← withLimit (·.elaborationHeartbeats) bound (normalizeValue bound)).nat? | return #[]
    if size ≥ bound then return #[]
    getNumerals (getNumeralType (mkApp type.appFn! (mkNatLit bound))) size (some (bound - 1))
  | _ =>
    let env ← getEnv
    let some (.inductInfo info) := type.getAppFn.constName?.bind env.find? | return #[]
    -- A user-defined type may have numerals, but has other values too.
    if (getModuleName env info.name).startsWith "Init." && (← mkNumeral? type 2).isSome then
      return ← enumerateNumbers (getNumeralType type) size
    let built ← enumerateConstructors info type size
    -- Some types, such as hash maps, contain a proof of an undecidable proposition.
    if size == 0 && built.isEmpty && info.numCtors == 1 then
      return (← tryElaborate? (mkDefault type)).toArray
    return built

/-- A constructor adds 1 to the size, except for a structure's and the first one without fields. -/
partial def enumerateConstructors (info : InductiveVal) (type : Expr) (size : Nat) : TestM (Array Expr) := do
  let found ← IO.mkRef #[]
  let baseConstructor ← if info.numCtors == 1 then pure info.ctors.head?
    else info.ctors.findM? fun name => return (← getConstInfoCtor name).numFields == 0
  for name in info.ctors do
    let cost := if baseConstructor == some name && !(info.numCtors == 1 && info.isRec) then 0 else 1
    if size < cost then continue
    let head := mkAppN (mkConst name type.getAppFn.constLevels!) (type.getAppArgs.extract 0 info.numParams)
    let fields ← inferType head
    let visit (args : Array Expr) (result : Expr) : TestM Bool := do
      if ← pure (info.numIndices == 0) <||> isDefEq result type then found.modify (·.push (mkAppN head args))
      return (← found.get).size ≥ (← getLimits).maxValueCount
    discard <| forEachAssignment (proveByDecide? ·) visit fields (← getRoles fields false) (size - cost)
  found.get

/-- Constants, the identity, the successor, a cast, negation, and functions that differ from a constant at one point. -/
partial def enumerateFunctions (type : Expr) (size : Nat) : TestM (Array Expr) := do
  let .forallE _ domain range _ := type | return #[]
  let range := range.headBeta
  if range.hasLooseBVars then return #[]
  if domain == mkApp (mkConst ``Fin) (mkNatLit 0) then
    let empty := mkApp (mkConst ``Fin.elim0 [← getLevel range]) range
    return if size == 0 then #[empty] else #[]
  let name := if range.isForall then `x else `y
  let mut functions := (← getValues range size).map (Expr.lam name domain · .default)
  let getOperator (operator : Name) : MetaM (Array Expr) :=
    Option.toArray <$> tryElaborate? do etaExpand (← mkAppOptM operator #[range, none])
  if size == 1 && domain == range then functions := functions.push (.lam name domain (.bvar 0) .default)
  if size == 2 && domain == range && range.isConstOf ``Nat then functions := functions.push (mkConst ``Nat.succ)
  if size == 1 && domain.isConstOf ``Nat && isDenseType range then functions := functions ++ (← getOperator ``Nat.cast)
  if size == 2 && domain == range && isDenseType range then functions := functions ++ (← getOperator ``Neg.neg)
  let some equal ← findDecidableEq? domain | return functions
  let (u, v) := (← getLevel domain, ← getLevel range)
  let found ← IO.mkRef functions
  let visit (args : Array Expr) (_ : Expr) : TestM Bool := do
    let test := mkApp3 (mkConst ``Eq [u]) domain (.bvar 0) args[0]!
    let body := if args[1]!.isTrue && args[2]!.isFalse then test
      else mkApp5 (mkConst ``ite [v]) range test (mkApp2 equal (.bvar 0) args[0]!) args[1]! args[2]!
    if args[1]! != args[2]! then found.modify (·.push (.lam name domain body .default))
    return (← found.get).size ≥ (← getLimits).maxValueCount
  let parts ← mkArrowN #[domain, range, range] range
  if size > 0 then discard <| forEachAssignment (proveByDecide? ·) visit parts [.value, .value, .value] (size - 1)
  found.get

end

end LspProver.Refute
