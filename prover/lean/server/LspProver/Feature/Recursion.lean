import LspProver.Symbols

/-! `goal.recursion`: recursive calls of the current theorem on the subterms of matched values. -/
open Lean Meta

namespace LspProver.Feature.Recursion

/-- The variables that are direct arguments of a constructor or of `+ 1`. -/
private def getSubterms (goal : MVarId) : MetaM (Array Expr) := do
  let mut found := #[]
  for (_, statement) in ← getStatements goal do
    for e in ← collectApplications statement do
      if isConstructorPattern (← getEnv) e then
        found := found ++ e.getAppArgs.filter fun arg => arg.isFVar && !found.contains arg
  return found

/-- The partial applications that end in `subterm`. Earlier arguments are abstracted. -/
private partial def mkRecursiveCalls (type subterm : Expr) (bound args : Array String) :
    MetaM (Array (Array String × Array String)) := do
  let .forallE name domain body binder := type | return #[]
  let isMatch ← withoutModifyingMCtx (isDefEq domain (← inferType subterm))
  let subtermName ← printVariable subterm
  let found := if isMatch then #[(bound, args.push subtermName)] else #[]
  if ← isTypeFormerType domain then
    -- Lean cannot infer a type or a relation that only later arguments mention.
    if let some parameter ← ((← getLCtx).findFromUserName? name).filterM (isDefEq domain ·.type) then
      let args := args.push (← printUserName parameter)
      return found ++ (← mkRecursiveCalls (body.instantiate1 parameter.toExpr) subterm bound args)
  if binder.isInstImplicit || (← isTypeFormerType domain) then
    return found ++ (← mkRecursiveCalls (body.instantiate1 (← mkFreshExprMVar domain)) subterm bound (args.push "_"))
  let text := s!"x{bound.size + 1}"
  withLocalDeclD name domain fun x =>
    return found ++ (← mkRecursiveCalls (body.instantiate1 x) subterm (bound.push text) (args.push text))

private def getRecursiveCalls (_ : Request) (goal : MVarId) : MetaM Json := do
  let env ← getEnv
  let mut calls := #[]
  for self in ← getLCtx do
    unless self.isAuxDecl && (← isProp self.type) do continue
    for subterm in ← getSubterms goal do
      let some (.inductInfo type) := (← whnfR (← inferType subterm)).getAppFn.constName?.bind env.find? | continue
      unless type.isRec do continue
      for (bound, args) in ← mkRecursiveCalls (← instantiateMVars self.type) subterm #[] #[] do
        let applied := " ".intercalate (s!"@{← printUserName self}" :: args.toList)
        calls := calls.push (if bound.isEmpty then applied else s!"fun {" ".intercalate bound.toList} => {applied}")
  return json% { calls: $calls }

def commands : Commands := [("goal.recursion", withFirstGoal getRecursiveCalls)]

end LspProver.Feature.Recursion
