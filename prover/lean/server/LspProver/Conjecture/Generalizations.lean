import LspProver.Conjecture.Clauses
import LspProver.Conjecture.Synthesis

/-! Generalizes a whole goal, by replacing a repeated subterm or a function's argument by a variable. -/
open Lean Meta

namespace LspProver.Conjecture

private def withVariables (types : List Expr) (reserved : Array Name) (k : Array Expr → MetaM α)
    (variables : Array Expr := #[]) : MetaM α := do
  let type :: rest := types | k variables
  let stems := if type.isAppOf ``List || type.isAppOf ``Array then ["xs", "ys", "zs"] else ["a", "b", "c", "d"]
  let name := chooseName stems reserved
  withLocalDeclD name type fun x => withVariables rest (reserved.push name) k (variables.push x)

/-- `mkBody` as a function of new variables that replace `terms`. Their names differ from those that stay free. -/
def abstractTerms (terms : List Expr) (mkBody : Array Expr → Expr) : MetaM Expr := do
  let types ← terms.mapM fun term => do getValueType term
  let abstract (reserved : Array Name) := withVariables types reserved fun xs => mkLambdaFVars xs (mkBody xs)
  abstract (← (← collectVariables #[← abstract #[]]).mapM (·.fvarId!.getUserName))

def passesTest (variables : Array Expr) (conclusion : Expr) : EvalM Bool := do
  holdsFor (← drawAssignments (← collectVariables (variables.push conclusion)) 80 4) conclusion

/-- Replaces `terms` by variables in `conclusion` and in the `premises` that it then needs. -/
private def generalizeGoal? (terms : List Expr) (premises : Array Expr) (conclusion : Expr) : EvalM (Option Expr) := do
  let generalize (premises : Array Expr) : MetaM Expr := do
    let statement := premises.foldr (mkForall `h .default) conclusion
    let replace (terms : List Expr) (xs : Array Expr) := statement.replace fun e => (terms.idxOf? e).map (xs[·]!)
    let remaining ← (← collectVariables #[replace terms (terms.toArray.map fun _ => mkConst ``Unit)]).filterM
        fun x => do
      let type ← getValueType x
      return !type.isSort && !type.isForall && !(← isProp type) && (← isClass? type).isNone
    let all := remaining.toList ++ terms
    lambdaTelescope (← abstractTerms all (replace all)) (mkForallFVars · ·)
  let test (premises : Array Expr) : EvalM Bool := do
    let statement ← generalize premises
    isTypeCorrect statement <&&> forallTelescope statement passesTest
  -- Few random values satisfy a premise about further variables, so with it a false statement may pass its tests.
  let getVariables (e : Expr) := (collectFVars {} (terms.foldl (replaceTerm · · (mkConst ``Unit)) e)).fvarIds
  let relevant := premises.filter fun premise => (getVariables premise).all (getVariables conclusion).contains
  let some premises ← [relevant, premises].eraseDups.findM? test | return none
  let mut needed := premises
  for premise in premises do
    if ← test (needed.erase premise) then needed := needed.erase premise
  -- Such a premise defines its variable, so the statement is no more general than the goal.
  if needed.any (·.eq?.any fun (_, a, b) => a.isFVar || b.isFVar || terms.contains a || terms.contains b) then
    return none
  generalize needed

/-- The first conjuncts of the hypotheses that tests can evaluate. -/
private def getTestablePremises (goal : MVarId) : MetaM (Array Expr) := do
  let conjuncts := ((← getStatements goal).extract 1).flatMap (splitConjunction ·.2)
  return Array.take (i := 6) <| conjuncts.filter fun premise =>
    !premise.isForall || premise.bindingBody!.isForall && premise.bindingBody!.bindingDomain!.isAppOf ``Membership.mem

/-- `e` with `new` for the argument at `index` of each occurrence of `call`. -/
private def replaceArgument (e call : Expr) (index : Nat) (new : Expr) : Expr :=
  replaceTerm e call (mkAppN call.getAppFn (call.getAppArgs.set! index new))

/-- A number that bounds the recursion of `call` in `conclusion` becomes a variable that is at least as large. -/
private def generalizeFuel? (premises : Array Expr) (conclusion call : Expr) : EvalM (Option Expr) :=
  call.getAppArgs.zipIdx.findSomeM? fun (argument, index) => do
    let isDerived := (call.getAppArgs.eraseIdx! index).any fun other => other.isFVar && other.occurs argument
    unless ← pure isDerived <&&> hasType Nat.mkType argument do return none
    withLocalDeclD `fuel Nat.mkType fun fuel =>
      generalizeGoal? [] (premises.push (mkNatLE argument fuel)) (replaceArgument conclusion call index fuel)

/-- `f xs 0 = t` becomes `f xs a = a + t`, also inside `conclusion`. `[]` and `1` are treated likewise. -/
private def generalizeAccumulator? (premises : Array Expr) (conclusion call : Expr) : EvalM (Option Expr) :=
  call.getAppArgs.zipIdx.findSomeM? fun (argument, index) => do
    unless argument.isAppOf ``OfNat.ofNat || argument.isAppOf ``List.nil do return none
    withLocalDeclD `acc (← inferType argument) fun accumulator => do
      let append (a b : Expr) := mkAppM ``HAppend.hAppend #[a, b]
      let combinations : List (Expr → MetaM Expr) := if argument.isAppOf ``List.nil then
        [append accumulator, (append · accumulator), fun e => do append (← mkAppM ``List.reverse #[accumulator]) e]
        else [mkAdd accumulator, mkMul accumulator]
      combinations.findSomeM? fun combine => do
        let #[combined] ← tryBuild <| Meta.transform conclusion fun e => do
          let some (_, left, right) := e.eq? | return .continue
          let isCall (side : Expr) := side == call || side.getAppArgs.contains call
          if isCall left == isCall right || [left, right].any (·.nat?.isSome) then return .continue
          if isCall left then return .done (← mkEq left (← combine right))
          return .done (← mkEq (← combine left) right)
          | return none
        if combined == conclusion then return none
        generalizeGoal? [] premises (replaceArgument combined call index accumulator)

/--
Replaces each call within the arguments of a recursive function by a variable, as far as tests allow.
If they allow none, it generalizes a fuel or an accumulator.
-/
def generalizeArguments? (program : Program) (goal : MVarId) : EvalM (Option Expr) := goal.withContext do
  let conclusion ← refreshDecisions (← instantiateMVars (← goal.getType))
  let premises ← getTestablePremises goal
  let isOwnCall (e : Expr) := e.getAppFn.constName?.any program.recursive.contains
  let arguments ← ((← collectApplications conclusion).filter isOwnCall).flatMapM fun call =>
    call.getAppArgs.flatMapM (collectApplications ·)
  let candidates ← arguments.toList.eraseDups.filterM fun e =>
    pure (e.hasFVar && !e.hasLooseBVars) <&&> not <$> (isType e <||> isConstructorApp e)
  let mut (terms, generalized?) := (([] : List Expr), none)
  for candidate in candidates do
    let rest := conclusion.replace fun e => if (candidate :: terms).contains e then some (mkConst ``Unit) else none
    if terms.any candidate.occurs || (rest.find? isOwnCall).isNone then continue
    if let some statement ← generalizeGoal? (terms ++ [candidate]) premises conclusion then
      (terms, generalized?) := (terms ++ [candidate], some statement)
  if generalized?.isSome then return generalized?
  let conclusion ← normalizeSpecification conclusion
  ((← collectApplications conclusion).filter fun e => isOwnCall e && !e.hasLooseBVars).findSomeM? fun call =>
    [generalizeFuel?, generalizeAccumulator?].findSomeM? (· premises conclusion call)

def conjectureGeneralizations (program : Program) (goal : MVarId) (isObligation : Bool) : EvalM (Array Expr) :=
  goal.withContext do
  let premises ← getTestablePremises goal
  let mentionsProgram (e : Expr) := e.getUsedConstants.any program.recursive.contains
  (splitConjunction (← instantiateMVars (← goal.getType))).filterMapM fun conclusion => do
    let repeated ← (← collectApplications conclusion).filterM fun e => do
      unless e.hasFVar && !e.hasLooseBVars && e.getAppFn.constName?.any program.recursive.contains do return false
      let isOnBothSides := conclusion.getAppNumArgs ≥ 2 && e.occurs conclusion.appArg! && e.occurs conclusion.appFn!
      return !(← isProp e) && (isOnBothSides || premises.any (e.occurs ·))
    let choices := (repeated.toList :: (repeated.toList.take 3).map ([·])).eraseDups
    (if isObligation then choices ++ [[]] else choices).findSomeM? fun terms => do
      let outermost := terms.filter fun term => !terms.any fun other => other != term && term.occurs other
      let rest := conclusion.replace fun e => if outermost.contains e then some (mkConst ``Unit) else none
      if (outermost.isEmpty && !isObligation) || !mentionsProgram rest then return none
      generalizeGoal? outermost premises conclusion

end LspProver.Conjecture
