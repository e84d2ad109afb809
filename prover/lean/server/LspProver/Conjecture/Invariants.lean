import LspProver.Conjecture.Machine

/-! Infers the lemma `∀ state, invariant → postcondition (loop state)` for a tail-recursive function or a left fold. -/
open Lean Meta

namespace LspProver.Conjecture

private structure Loop where
  call : Expr
  /-- The indices of the arguments that change between iterations. -/
  positions : Array Nat
  /-- The function's body. A recursive call evaluates to a record of its arguments. -/
  body : Expr

/-- The terms in tail position of `e`. A branch on the result of a recursive call counts as one term. -/
private partial def collectTails (e : Expr) : MetaM (Array Expr) := do
  if let .lam _ _ body _ := e then return ← collectTails body
  let (tests, branches) ←
    if e.isAppOfArity ``ite 5 || e.isAppOfArity ``dite 5 then pure (#[e.getArg! 1], e.getAppArgs.extract 3)
    else if e.isAppOfArity ``and 2 || e.isAppOfArity ``or 2 then pure (#[e.getArg! 0], #[e.appArg!])
    else pure (((← matchMatcherApp? e).map fun matcher => (matcher.discrs, matcher.alts)).getD (#[], #[]))
  if branches.isEmpty || tests.any (·.containsFVar callMarker) then return #[e] else branches.flatMapM collectTails

private def getLoop? (call : Expr) : MetaM (Option Loop) := do
  let some body ← getCalledBody? call | return none
  let (name, body) := (call.getAppFn.constName!, ← unfoldDefinitions (fun _ => false) body)
  forallTelescope (← inferType call.getAppFn) fun xs _ => do
    let body := body.replace fun e => if e.isConstOf name then some (.fvar callMarker) else none
    let calls := (← collectTails (body.beta xs)).filter (·.containsFVar callMarker)
    let isTailCall (e : Expr) := e.getAppFn == .fvar callMarker && !e.getAppArgs.any (·.containsFVar callMarker)
    unless xs.size == call.getAppNumArgs && calls.all isTailCall do return none
    let positions ← (Array.range xs.size).filterM fun index =>
      return calls.any (·.getArgD index xs[index]! != xs[index]!)
    if positions.isEmpty || (← positions.anyM (isProof xs[·]!)) then return none
    return some { call, positions, body }

private def Loop.getArguments (loop : Loop) (state : Array Expr) : Array Expr :=
  (loop.positions.zip state).foldl (fun arguments (index, x) => arguments.set! index x) loop.call.getAppArgs

/-- Replaces each `if` or `match` of which `result` is a branch by `result`. The other branches need no invariant. -/
private def selectBranch (result e : Expr) : MetaM Expr := Core.transform e fun e =>
  return if !e.isLambda && (← collectTails e).contains result then .done result else .continue

private def mkLemma (machine : Machine) (clauses : Array Expr) : MetaM Expr := do
  let mut used ← getUsedNames
  let mut premises := #[]
  for clause in clauses do
    let name := chooseName ["inv"] (used.push `inv)
    (used, premises) := (used.push name, premises.push (name, clause))
  let body := premises.foldr (fun (name, clause) body => .forallE name clause body .default) machine.conclusion
  mkForallFVars (machine.state ++ (machine.ghost?.map (·.2)).toArray) body

private def inferForMachine (program : Program) (loop : Loop) (machine : Machine) (inputs : Array Assignment)
    (target : Expr) : EvalM (Option (Expr × Nat)) := do
  let some traces ← machine.traceAll? inputs | return none
  unless ← isTypeCorrect machine.conclusion do return none
  let consumed? := machine.ghost?.map fun (index, ghost) => (machine.initial[index]!, ghost)
  let exits := (← collectTails machine.body).filter fun e =>
    !e.hasLooseBVars && !e.containsFVar callMarker && machine.state.any (·.occurs e)
  let predicates ← program.nonrecursive.filterM fun name => do isPropFormerType (← getConstInfo name).type
  let candidates ← withLocalDeclD `result (← inferType loop.call) fun result => do
    let specification ← unfoldDefinitions predicates.contains (replaceTerm target loop.call result)
    let body := machine.body.replaceFVarId callMarker loop.call.getAppFn
    let split (tuples : Array Expr) : MetaM (Array Expr) := tuples.flatMapM (List.toArray <$> splitTuple ·)
    -- If a precondition denies a property of the input, the part that the loop has passed may have it.
    let denied ← (← getHypotheses).flatMapM fun hypothesis => do
      let statement ← unfoldDefinitions predicates.contains (← instantiateMVars hypothesis.type)
      return (splitConjunction statement).filterMap (·.not?)
    proposeInvariants {
      state := ← split machine.state, initial := ← split machine.initial, exits := machine.state ++ exits,
      consumed?, body
      result? := result } (denied.foldl mkAnd (← resolveBranches inputs (← selectBranch result specification)))
  -- Tests rarely show that a bound is needed, because an access out of bounds returns a plausible default.
  let indexed ← if machine.ghost?.isSome then pure #[] else collectVariables #[loop.call]
  let compared := machine.state.filter fun x => (collectComparisons machine.body).any fun (a, b) => a == x || b == x
  let starts ← (machine.state.zip machine.initial).filterM fun (x, start) =>
    pure (compared.contains x && start.hasFVar) <&&> hasType Nat.mkType x
  let bounds ← ((← proposeBounds compared indexed) ++ starts.map fun (x, start) => mkNatLE start x).filterM
    (holdsFor (getReachable traces))
  let some clauses ← machine.selectInvariant? traces (bounds.extract 0 4) candidates | return none
  let splitting ← machine.ghost?.toArray.mapM fun (index, ghost) => do
    mkEq machine.initial[index]! (← mkAppM ``HAppend.hAppend #[ghost, machine.state[index]!])
  let clauses := splitting ++ clauses
  return some (← mkLemma machine clauses, machine.state.size + splitting.size + clauses.size)

private def withState (call : Expr) (positions : List Nat) (state : Array Expr) (k : Array Expr → EvalM α) :
    EvalM α := do
  let index :: rest := positions | k state
  let name := (← forallTelescope (← inferType call.getAppFn) fun xs _ => xs[index]!.fvarId!.getUserName)
  let stems := if name.hasMacroScopes then ["s", "t", "u"] else if name == `init then ["acc"] else [toString name]
  withLocalDeclD (chooseName stems (← getUsedNames)) (← inferType (call.getArg! index)) fun x =>
    withState call rest (state.push x) k

private def describeLemma? (scope : LocalContext) (statement : Expr) (binderCount : Nat) (call : Expr)
    (initial : Array Expr) (ghost? : Option Expr) : MetaM (Option Json) := do
  let some printed ← withLCtx' scope (printStatement? statement binderCount) | return none
  return some <| json% {
    statement: $printed, function: $((privateToUserName call.getAppFn.constName!).getString!),
    call: $(← printOneLine call), arguments: $(← initial.mapM printArgument), consumed: $(← ghost?.mapM printOneLine) }

private def inferForLoop (limits : InvariantLimits) (program : Program) (loop : Loop) (inputs : Array Assignment)
    (target : Expr) : EvalM (Option Json) := do
  let outer ← getLCtx
  withState loop.call loop.positions.toList #[] fun state => do
    let call := mkAppN loop.call.getAppFn (loop.getArguments state)
    let machine : Machine := {
      limits, state, positions := loop.positions, initial := loop.positions.map (loop.call.getArg! ·),
      body := loop.body.beta call.getAppArgs, conclusion := replaceTerm target loop.call call }
    let traces ← (inputs.extract 0 10).mapM machine.trace
    let consumedIndex? ← (List.range state.size).findM? fun index => do
      let pairs := traces.flatMap fun trace =>
        let lists := trace.map (lookUp · state[index]! |>.getElements)
        lists.zip (lists.extract 1)
      return (← whnfR (← inferType state[index]!)).isAppOf ``List &&
        pairs.all fun (before, after) => before.tail == after
    let infer (machine : Machine) : EvalM (Option Json) := do
      let some (statement, binderCount) ← inferForMachine program loop machine inputs target | return none
      describeLemma? outer statement binderCount call machine.initial (machine.ghost?.map (·.2))
    let some index := consumedIndex? | infer machine
    withLocalDeclD (chooseName ["pre"] (← getUsedNames)) (← inferType state[index]!) fun ghost =>
      infer { machine with ghost? := some (index, ghost) }

/--
For a recursion over the indices of a collection that is not a loop: `specification` for the elements from any index on
if `call` starts at 0, and for those before it if `call` starts at the size.
-/
private def generalizeIndex? (inputs : Array Assignment) (specification call : Expr) : EvalM (Option Json) := do
  let outer ← getLCtx
  let arguments := call.getAppArgs
  withLocalDeclD (chooseName ["i", "j"] (← getUsedNames)) Nat.mkType fun index => do
  withLocalDeclD `result (← inferType call) fun result => do
    for collection in ← (arguments.filter (·.isFVar)).filterM (isCollection ·) do
      let size ← mkSize collection
      let some position := arguments.findIdx? fun e => e == mkNatLit 0 || e == size | continue
      let isArray := size.isAppOf ``Array.size
      let list ← if isArray then mkAppM ``Array.toList #[collection] else pure collection
      let slice ← mkAppM (if arguments[position]! == size then ``List.take else ``List.drop) #[index, list]
      let restricted := (replaceTerm specification call result).replaceFVar collection
        (← if isArray then mkAppM ``List.toArray #[slice] else pure slice)
      unless ← isTypeCorrect restricted do continue
      let general := mkAppN call.getAppFn (arguments.set! position index)
      let conclusion := (← simp restricted (← Simp.Context.mkDefault)).1.expr.replaceFVar result general
      let statement ← mkForallFVars #[index] (mkForall `hindex .default (mkNatLE index size) conclusion)
      if ← holdsFor inputs statement then return ← describeLemma? outer statement 2 general #[] none
    return none

/-- A lemma for the first loop in the target of `goal` that has an invariant, or else for a recursion over indices. -/
def inferInvariant? (limits : InvariantLimits) (program : Program) (goal : MVarId) : EvalM (Option Json) := do
  let functions ← program.nonrecursive.filterM fun name => do not <$> isPropFormerType (← getConstInfo name).type
  let isLoopName (name : Name) := name == ``List.foldl || program.recursive.contains name
  let target ← replaceDeprecated (← unfoldDefinitions functions.contains (← instantiateMVars (← goal.getType)))
  let target ← refreshDecisions target
  let findCalls (e : Expr) : MetaM (Array Expr) := do
    return (← collectApplications e).filter fun e => !e.hasLooseBVars && e.getAppFn.constName?.any isLoopName
  let loops ← (← findCalls target).filterMapM (getLoop? ·)
  let specification ← unfoldDefinitions program.nonrecursive.contains target
  let indexed ← (← findCalls specification).filterM fun call => do
    let isStart (e : Expr) := e == mkNatLit 0 || [``Array.size, ``List.length].any e.isAppOf
    pure (call.getAppArgs.any isStart) <&&> call.getAppArgs.anyM (isCollection ·) <&&> Option.isNone <$> getLoop? call
  if loops.isEmpty && indexed.isEmpty then return none
  let some inputs ← drawInputs? limits target | return none
  if let some found ← (loops.extract 0 2).findSomeM? (inferForLoop limits program · inputs target) then return found
  indexed.findSomeM? (generalizeIndex? inputs specification)

end LspProver.Conjecture
