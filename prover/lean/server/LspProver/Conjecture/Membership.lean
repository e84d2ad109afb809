import LspProver.Conjecture.Generalizations

/-! Describes the elements of a function's result, by a Boolean combination of tests on one element. -/
open Lean Meta

namespace LspProver.Conjecture

/-- The conditions of the branches in the body of `call` that test one element of `type`, as predicates on it. -/
def collectElementTests (call type : Expr) : MetaM (Array Expr) := do
  let some body ← getCalledBody? call | return #[]
  let (name, scope) := (call.getAppFn.constName!, ← getLCtx)
  let tests ← collectFromSubterms (body.beta call.getAppArgs) fun e => do
    unless e.isIte || e.isDIte do return #[]
    let condition := e.getArg! 1
    let #[x] := ((collectFVars {} condition).fvarIds.filter (!scope.contains ·)).map Expr.fvar | return #[]
    if condition.getUsedConstants.contains name || !(← hasType type x) then return #[]
    return #[← mkLambdaFVars #[x] condition]
  return (tests.toList.eraseDups.take 2).toArray

/-- The comparisons of `element`, or of its components, with `variables`, and the tests that `call` makes. -/
private def collectAtoms (element call : Expr) (variables : Array Expr) : MetaM (Array Expr) := do
  let type ← inferType element
  let parts := (element :: (← splitTuple element)).eraseDups.toArray
  let related ← (variables.erase element).flatMapM fun x => do
    let comparisons ← (← parts.filterM (hasType (← inferType x))).flatMapM fun part => do
      let isOrdered ← hasType Nat.mkType part <||> hasType Int.mkType part
      return #[← mkEq part x] ++ (← if isOrdered then pure #[← mkLE x part, ← mkLE part x] else pure #[])
    return (← tryBuild (mkMember x element)) ++ comparisons
  return related ++ (← collectElementTests call type).map (·.beta #[element])

/-- A proposition, with a bit for each sample on which it holds. -/
private abbrev Formula := Expr × Nat

private def Formula.and (a b : Formula) : Formula := (mkAnd a.1 b.1, a.2 &&& b.2)
private def Formula.or (a b : Formula) : Formula := (mkOr a.1 b.1, a.2 ||| b.2)

/-- A formula of up to three `literals` that has the truth values `expected`. -/
private def findEquivalent? (literals : Array Formula) (expected : Nat) : Option Expr :=
  let weaker := literals.filter (·.2 &&& expected == expected)
  let stronger := literals.filter (·.2 ||| expected == expected)
  let pair (combine : Formula → Formula → Formula) (first second : Array Formula) :=
    first.flatMap fun a => second.map (combine a)
  let pairs := pair .and literals literals ++ pair .or literals literals
  let candidates := literals ++ pairs ++ pair .and weaker (pairs.filter (·.2 &&& expected == expected)) ++
    pair .or stronger (pairs.filter (·.2 ||| expected == expected))
  (candidates.find? (·.2 == expected)).map (·.1)

/-- Up to three clauses of one or two `literals` that hold wherever `expected` does. None follows from the others. -/
private def findConsequences (literals : Array Formula) (expected all : Nat) : Array Expr := Id.run do
  let pairs := literals.zipIdx.flatMap fun (a, index) => (literals.extract (index + 1)).map a.or
  let mut (clauses, allowed) := (#[], all)
  for (clause, values) in literals ++ pairs do
    if clauses.size < 3 && values &&& expected == expected && values &&& allowed != allowed then
      (clauses, allowed) := (clauses.push clause, allowed &&& values)
  return clauses

/-- For the `pattern` `fun y xs => y ∈ f xs`, the lemma `y ∈ f xs ↔ …`, or else `y ∈ f xs → …`. -/
def characterizeMembership? (pattern : Expr) : EvalM (Option Expr) := lambdaTelescope pattern fun variables left => do
  let_expr Membership.mem _ _ _ call element := left | return none
  unless element.isFVar && !element.occurs call do return none
  -- A random element is seldom a member, so half of the samples get one that is.
  let samples ← (← drawAssignments (← collectVariables #[left]) 62 4).zipIdx.filterMapM fun (sample, index) => do
    let some result ← evaluate sample call | return none
    if index % 2 == 0 || result.getElements.isEmpty then return sample
    return (element.fvarId!, ← drawElement result.getElements.toArray) :: sample
  let tabulate (proposition : Expr) : EvalM Nat := samples.foldlM (init := 0) fun bits sample =>
    return 2 * bits + ((← evaluateProposition sample proposition) == some true).toNat
  let (expected, all) := (← tabulate left, 2 ^ samples.size - 1)
  if expected == 0 then return none
  let atoms ← (← collectAtoms element call variables).mapM fun atom => return (atom, ← tabulate atom)
  let literals := atoms ++ atoms.map fun (atom, values) => (mkNot atom, all - values)
  if let some right := findEquivalent? literals expected then
    if ← passesTest #[] (mkIff left right) then return ← mkForallFVars variables (mkIff left right)
  let consequences ← (findConsequences literals expected all).filterM fun clause => do
    let others := variables.erase element
    passesTest others (← mkForallFVars #[element] (← mkArrow left clause))
  if consequences.isEmpty then return none
  mkForallFVars variables (mkForall `h .default left (mkAndN consequences.toList))

end LspProver.Conjecture
