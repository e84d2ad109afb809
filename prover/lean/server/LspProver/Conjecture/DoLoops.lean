import LspProver.Conjecture.Machine

/-!
Infers the invariant of a `for` or `while` loop in `Id`. The rest of the goal is the loop's postcondition, so `break`
and `return` need no clause of their own, and an inner loop is inferred later, from the goal for the outer loop's body.
-/
open Lean Meta

namespace LspProver.Conjecture

private inductive Domain where
  | range (start count : Expr)
  | list (elements : Expr)
  | unbounded

private structure DoLoop where
  /-- `Id.run` applied to the loop. -/
  term : Expr
  domain : Domain
  initial : Expr
  body : Expr

private def loopFunctions := [``ForIn.forIn, ``ForIn'.forIn', `Lean.Loop.forIn]

private def isLoop (e : Expr) : Bool := loopFunctions.any e.isAppOf

private def getDoLoop? (term : Expr) : MetaM (Option DoLoop) := do
  unless term.isAppOfArity ``Id.run 2 && isLoop term.appArg! && !term.hasLooseBVars do return none
  let body :: initial :: collection :: _ := term.appArg!.getAppArgs.toList.reverse | return none
  let type ← whnfR (← inferType collection)
  let isRange := collection.isAppOfArity ``List.range' 3 && collection.appArg!.nat? == some 1
  let domain? : Option Domain := if isRange then some (.range (collection.getArg! 0) (collection.getArg! 1))
    else if type.isAppOf ``List then some (.list collection)
    else if type.isAppOf `Lean.Loop then some .unbounded else none
  return domain?.map ({ term, domain := ·, initial, body })

private def mkTuple (components : Array Expr) : MetaM Expr :=
  components.pop.foldrM (mkAppM ``Prod.mk #[·, ·]) components.back!

/-- The names of the `let mut` variables in the first loop of `definitions` whose state has `type`. -/
private def getMutableNames (definitions : Array Name) (type : Expr) : MetaM (List String) := do
  let rec collectNames : Expr → List String
    | .letE name _ value body _ =>
      if value.isBVar || [``Prod.fst, ``Prod.snd].any (value.isAppOfArity · 3) then
        toString name.eraseMacroScopes :: collectNames body else []
    | .mdata _ inner | .lam _ _ inner _ => collectNames inner
    | _ => []
  let env ← getEnv
  let body? := definitions.findSome? fun name => (getBody? env name).bind fun definition => definition.find? fun e =>
    e.isLambda && e.bindingDomain! == type && e.bindingName!.eraseMacroScopes.toString.startsWith "__"
  return (body?.elim [] collectNames).filter (!·.startsWith "_")

private def withVariables (declarations : List (List String × Expr)) (k : Array Expr → EvalM α)
    (variables : Array Expr := #[]) : EvalM α := do
  let (stems, type) :: rest := declarations | k variables
  withLocalDeclD (chooseName stems (← getUsedNames)) type fun x => withVariables rest k (variables.push x)

private def mkUntyped (function : Name) (implicitCount : Nat) (arguments : Array Expr) : Expr :=
  mkAppN (mkConst function) (Array.replicate implicitCount (mkSort 0) ++ arguments)

private def mkUntypedLambda (body : Expr) : Expr := .lam `_ (mkSort 0) body .default

/--
The machine for `loop`. `cursor` has the index of a range, or the consumed prefix and the rest of a list. Its terms are
only for the interpreter, which ignores types and proofs.
-/
private def createMachine (limits : InvariantLimits) (loop : DoLoop) (cursor variables : Array Expr)
    (postcondition : Expr) : MetaM Machine := do
  let tuple ← mkTuple variables
  let proofs := if loop.term.appArg!.isAppOf ``ForIn'.forIn' then #[mkSort 0] else #[]
  let iterate (element : Expr) := mkAppN loop.body (#[element] ++ proofs ++ #[tuple])
  let exit := mkUntyped ``ForInStep.done 1 #[tuple]
  let (step, counters) ← match loop.domain with
    | .range start count => do
      let isInRange := mkApp2 (mkConst ``Nat.decLt) cursor[0]! (mkNatAdd start count)
      pure (mkUntyped ``ite 2 #[isInRange, iterate cursor[0]!, exit], #[(cursor[0]!, start, mkNatSucc cursor[0]!)])
    | .list elements =>
      pure (mkUntyped ``List.casesOn 2 #[cursor[1]!, exit, mkUntypedLambda (mkUntypedLambda (iterate (.bvar 1)))],
        #[(cursor[1]!, elements, mkUntyped ``List.tail 1 #[cursor[1]!])])
    | .unbounded => pure (iterate (mkConst ``Unit.unit), #[])
  let continuation ← withLocalDeclD `next (← inferType tuple) fun next => do
    mkLambdaFVars #[next] (mkAppN (.fvar callMarker) (counters.map (·.2.2) ++ (← splitTuple next)))
  return {
    limits, state := counters.map (·.1) ++ variables, initial := counters.map (·.2.1) ++ (← splitTuple loop.initial)
    body := mkUntyped ``ForInStep.casesOn 2 #[step, mkUntypedLambda (mkSort 0), continuation]
    positions := Array.range (counters.size + variables.size)
    conclusion := mkApp postcondition
      (mkUntyped ``ForInStep.casesOn 2 #[step, mkUntypedLambda (.bvar 0), mkUntypedLambda (.bvar 0)])
    ghost? := if loop.domain matches .list _ then some (0, cursor[0]!) else none }

/-- One iteration on `variables`, as a function of the element unless that is the index of a range. -/
private def instantiateBody (loop : DoLoop) (cursor variables : Array Expr) : MetaM Expr := do
  let body ← forallBoundedTelescope (← inferType loop.body)
    (some (if loop.term.appArg!.isAppOf ``ForIn'.forIn' then 2 else 1))
    fun xs _ => do mkLambdaFVars xs (loop.body.beta (xs.push (← mkTuple variables)))
  let body := if loop.domain matches .range .. then body.beta cursor else body
  return (← dsimp body (← Simp.mkContext {})).1

/-- The clauses of the invariant, and for a `while` loop its termination measure. -/
private def inferClauses? (limits : InvariantLimits) (loop : DoLoop) (cursor variables : Array Expr)
    (postcondition : Expr) (inputs : Array Assignment) : EvalM (Option (Array Expr × Option Expr)) := do
  let mut machine ← createMachine limits loop cursor variables postcondition
  let some traces ← machine.traceAll? inputs | return none
  let body ← instantiateBody loop cursor variables
  if loop.domain matches .unbounded then
    let steps := traces.flatMap fun run => run.zip (run.extract 1)
    let some measure ← (← proposeMeasures variables body).findM? fun measure =>
      steps.allM fun (before, after) => isDecreasing measure before after | return none
    machine := { machine with measure? := measure }
  -- The variable for `return`, and a flag that is set before `break`, change only when the loop exits.
  let (constant, changing) ← (machine.state.zip machine.initial).foldlM (init := (#[], #[])) fun parts entry => do
    let ((constant, changing), (x, start)) := (parts, entry)
    let isFlag := [``Option, ``Bool].any (← whnfR (← inferType x)).isAppOf
    if ← pure isFlag <&&> do holdsFor (getReachable traces) (← mkEq x start) then
      return (constant.push (x, start), changing)
    return (constant, if machine.ghost?.isSome && x == cursor[1]! then changing else changing.push (x, start))
  let specification :=
    (postcondition.beta #[← mkTuple variables]).replaceFVars (constant.map (·.1)) (constant.map (·.2))
  let consumed? := if let .list elements := loop.domain then some (elements, cursor[0]!) else none
  let candidates ← proposeInvariants { state := changing.map (·.1), initial := changing.map (·.2), consumed?, body }
    (← resolveBranches inputs specification)
  let assumed := if let .range start count := loop.domain then
    #[mkNatLE start cursor[0]!, mkNatLE cursor[0]! (mkNatAdd start count)] else #[]
  let required := assumed ++ (← constant.mapM fun (x, start) => mkEq x start)
  let clauses? ← machine.selectInvariant? traces required (candidates.filter fun e => (e.find? isLoop).isNone)
  return clauses?.map (·.extract assumed.size, machine.measure?)

/-- Removes `Id.run` and its `pure`, whose monad could not be inferred from the printed term. -/
private def eraseIdentityMonad (e : Expr) : MetaM Expr := Core.transform e fun e =>
  let isPure := e.isAppOfArity ``Pure.pure 4 && (e.getArg! 0).isConstOf ``Id
  return if isPure || e.isAppOfArity ``Id.run 2 then .visit e.appArg! else .continue

/-- `postcondition` for `variables`. If the first is for `return`, its two cases are conjuncts in place of a `match`. -/
private def stateFinal (postcondition : Expr) (variables : Array Expr) (hasReturn : Bool) : MetaM Expr := do
  let instantiate (values : Array Expr) : MetaM Expr := do
    eraseIdentityMonad (← simp (postcondition.beta #[← mkTuple values]) (← Simp.mkContext {})).1.expr
  unless hasReturn do return ← instantiate variables
  let stateCase (value : Expr) : MetaM Expr := do
    mkArrow (← mkEq variables[0]! value) (← instantiate (variables.set! 0 value))
  let type := (← inferType variables[0]!).appArg!
  withLocalDeclD (chooseName ["value"] (← getUsedNames)) type fun value =>
    return mkAnd (← stateCase (← mkNone type)) (← mkForallFVars #[value] (← stateCase (← mkSome type value)))

/-- The invariant of the first loop in the target of `goal`. Its variables are named as in `definitions`. -/
def inferDoInvariant? (limits : InvariantLimits) (definitions : Array Name) (goal : MVarId) : EvalM (Option Json) := do
  let target ← instantiateMVars (← goal.getType)
  let applications ← collectApplications target
  let some loop ← applications.findSomeM? (getDoLoop? ·) | return none
  let some inputs ← drawInputs? limits target | return none
  let stateType ← inferType loop.term
  let postcondition := Expr.lam `state stateType (← kabstract target loop.term) .default
  let types ← (← splitTuple loop.initial).mapM (inferType ·)
  let names ← getMutableNames definitions stateType
  let hasReturn := types.head?.any (·.isAppOf ``Option) && names.length < types.length
  let names := (if hasReturn then "returned" :: names else names).map ([·])
  let cursorDeclarations ← match loop.domain with
    | .range .. => pure [(["i", "j", "l"], Nat.mkType)]
    | .list elements => do pure [(["pre"], ← inferType elements), (["rest"], ← inferType elements)]
    | .unbounded => pure []
  let outer ← getLCtx
  withVariables ((names ++ List.replicate types.length ["s", "t", "u"]).zip types) fun variables =>
  withVariables cursorDeclarations fun cursor => do
    let some (clauses, measure?) ← inferClauses? limits loop cursor variables postcondition inputs | return none
    let binders := cursor.extract 0 1 ++ variables
    let statement ← mkForallFVars binders (mkAndN clauses.toList)
    let some printed ← withLCtx' outer (printStatement? statement binders.size) | return none
    let hasExit := (loop.body.find? (·.isAppOf ``ForInStep.done)).isSome
    let canUseMvcgen := (← getEnv).contains `Lean.Parser.Tactic.mvcgen && (loop.body.find? isLoop).isNone
    let final? ← if canUseMvcgen then some <$> stateFinal postcondition variables hasReturn else pure none
    let (kind, start?) := match loop.domain with
      | .range start _ => ("range", some start) | .list _ => ("list", none) | .unbounded => ("while", none)
    return some <| json% {
      kind: $kind, function: $(← getShortestName? loop.term.appArg!.getAppFn.constName!),
      variables: $(← variables.mapM (printOneLine ·)), cursor: $(← cursor.mapM (printOneLine ·)),
      invariant: $(printed.getObjValD "conclusion"), clauseCount: $(clauses.size),
      measure: $(← measure?.mapM (printOneLine ·)),
      start: $(← start?.mapM (printArgument ·)), hasExit: $hasExit, isLast: $(applications.countP isLoop == 1),
      postcondition: $(← final?.mapM (printOneLine ·)) }

end LspProver.Conjecture
