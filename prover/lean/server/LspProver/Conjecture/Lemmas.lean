import LspProver.Conjecture.Membership

/-!
Conjectures lemmas from a goal on which simplification is stuck: its generalizations, and equations that rewrite a
generalized subterm to a synthesized term.
-/
open Lean Meta

namespace LspProver.Conjecture

/-- The goals that remain after simplifying with the definitions and splitting branches. -/
private partial def findStuckGoals (context : Simp.Context) (goal : MVarId) (splitDepth : Nat) :
    MetaM (List MVarId) := do
  let simplified? ← withHeartbeatLimit 1500 (some goal) do return (← simpAll goal context #[← Simp.getSimprocs]).1
  let some goal := simplified? | return []
  let goal := (← goal.intros).2
  if splitDepth == 0 then return [goal]
  let some cases ← withHeartbeatLimit 300 none (splitTarget? goal) | return [goal]
  cases.flatMapM (findStuckGoals context · (splitDepth - 1))

private def createSimpContext (program : Program) : MetaM Simp.Context := do
  let mut theorems ← getSimpTheorems
  -- The equations of a function that is defined by well-founded recursion often rewrite forever.
  for name in program.nonrecursive ++ (← program.recursive.filterM fun name =>
      return (Elab.Structural.eqnInfoExt.find? (← getEnv) name).isSome) do
    theorems ← theorems.addDeclToUnfold name
  theorems ← theorems.addConst ``List.isPerm_iff
  Simp.mkContext { zetaDelta := true, failIfUnchanged := false } #[theorems] (← getSimpCongrTheorems)

/-- A subterm, cut off at some depth. A `leaf` becomes a variable. -/
private inductive Pattern where
  | leaf (term : Expr)
  | node (term : Expr) (children : List (Nat × Pattern))
  deriving Inhabited

private partial def Pattern.getLeaves : Pattern → List Expr
  | .leaf term => [term]
  | .node _ children => children.flatMap (·.2.getLeaves)

/-- Whether no symbol has two symbols directly below it. -/
private partial def Pattern.isChain : Pattern → Bool
  | .leaf _ => true
  | .node _ children => children.countP (·.2 matches .node ..) ≤ 1 && children.all (·.2.isChain)

private partial def Pattern.getHeads : Pattern → List Name
  | .leaf _ => []
  | .node term children => term.getAppFn.constName! :: children.flatMap (·.2.getHeads)

/-- Replaces the leaves by the terms in the state, in order. -/
private partial def Pattern.instantiate : Pattern → StateM (List Expr) Expr
  | .leaf term => modifyGet fun terms => (terms.headD term, terms.tail)
  | .node term children => mkAppN term.getAppFn <$>
    children.foldlM (init := term.getAppArgs) fun arguments (index, child) =>
      arguments.set! index <$> child.instantiate

/-- The patterns of `e` with exactly `count` symbols. -/
private partial def cutPatterns (e : Expr) (count : Nat) : MetaM (List Pattern) := do
  if count == 0 then return [.leaf e]
  let some positions ← getValuePositions? e | return []
  let rec distribute (positions : List Nat) (count : Nat) : MetaM (List (List (Nat × Pattern))) := do
    let index :: rest := positions | return if count == 0 then [[]] else []
    (List.range (count + 1)).flatMapM fun own => do
      let others ← distribute rest (count - own)
      return (← cutPatterns (e.getArg! index) own).flatMap fun child => others.map ((index, child) :: ·)
  return (← distribute positions.toList (count - 1)).map (.node e)

private def isDefinedThrough (env : Environment) (function other : Name) : Bool :=
  function != other && (getBody? env function).any (·.getUsedConstants.contains other)

/-- The generalizations of `e` that a lemma could rewrite, each as a function of its variables, with its size. -/
private def generalizeSubterm (program : Program) (e : Expr) : MetaM (Array (Nat × Expr)) := do
  let some head := e.getAppFn.constName? | return #[]
  let isOwn := program.recursive.contains head
  if (← isConstructorApp e) || [``Eq, ``Ne, ``And, ``Or, ``Not, ``Iff, ``LE.le, ``LT.lt, ``List.Perm].contains head then
    return #[]
  let mut found := #[]
  for count in if isOwn then [1, 2, 3] else [2, 3] do
    for pattern in ← cutPatterns e count do
      let leaves := pattern.getLeaves
      let (heads, env) := (pattern.getHeads, ← getEnv)
      unless pattern.isChain && heads.any program.recursive.contains && 0 < leaves.length && leaves.length ≤ 4 do
        continue
      -- Three symbols are of use as in `run (compile e ++ p)`, or as in `length (append a (x :: b))`.
      let isConstructor (name : Name) := (env.find? name).any (·.isCtor)
      if let [outer, middle, inner] := heads then
        let isUseful := if isConstructor inner then [outer, middle].all program.recursive.contains
          else program.recursive.contains inner && !isConstructor middle
        unless isUseful do continue
      -- An equation for `insert x (sort xs)` would only restate the definition of `sort`.
      if (heads.zip heads.tail).any fun (outer, inner) =>
          program.recursive.contains outer && isDefinedThrough env inner outer then
        continue
      -- A library function is of interest as an observer, such as `length` or `∈`.
      let type ← inferType e
      if !isOwn && (← e.getAppArgs.anyM fun a =>
          return a.getAppFn.constName?.any program.recursive.contains && (← inferType a) == type) then continue
      let distinct := leaves.eraseDups
      found := found.push (2 * count, ← abstractTerms leaves fun xs => (pattern.instantiate.run' xs.toList).run)
      if distinct.length < leaves.length then
        found := found.push (2 * count + 1, ← abstractTerms distinct fun xs =>
          (pattern.instantiate.run' (leaves.map (xs[distinct.idxOf ·]!))).run)
  return found

/-- Whether `e` is an instance of `pattern`, which is a function of its variables. -/
private def isInstanceOf (e pattern : Expr) : MetaM Bool := withNewMCtxDepth <| withReducible do
  let (_, _, body) ← lambdaMetaTelescope pattern
  pure (body.getAppFn == e.getAppFn) <&&> isDefEq body e

private def isInScope (context : LocalContext) (e : Expr) : Bool := !e.hasAnyFVar (!context.contains ·)

/-- The symbols of `terms` and of the bodies of the recursive functions that they call, and then the library's. -/
private def collectSymbolTable (program : Program) (scope : LocalContext) (terms : Array Expr) :
    MetaM (Array Symbol) := do
  let collect (e : Expr) := collectFromSubterms e fun subterm =>
    return (← getSymbol? subterm).toArray.filter (isInScope scope ·.function)
  let mut symbols : Array Symbol := #[]
  let mut pending := (← terms.flatMapM collect).toList.filter fun symbol =>
    ![``Eq, ``Iff, ``And, ``Not, ``List.Perm].any symbol.function.getLambdaBody.isAppOf
  repeat
    let symbol :: rest := pending | break
    pending := rest
    if symbols.size ≥ 24 || symbols.any (·.function == symbol.function) then continue
    symbols := symbols.push symbol
    let application := symbol.function.getLambdaBody
    unless application.getAppFn.constName?.any program.recursive.contains do continue
    let some body ← getCalledBody? application | continue
    pending := pending ++ (← lambdaTelescope symbol.function fun _ call => collect (body.beta call.getAppArgs)).toList
  let types := (symbols.flatMap fun symbol => symbol.parameterTypes.push symbol.type).toList.eraseDups
  for symbol in ← types.toArray.flatMapM getLibrarySymbols do
    unless symbols.any (·.function == symbol.function) do symbols := symbols.push symbol
  return symbols

/-- The library's traversals of the list arguments of `call`, with each test that its body makes on an element. -/
private def collectTraversals (call : Expr) : MetaM (Array Symbol) := do
  let some list ← call.getAppArgs.findM? fun e => return e.isFVar && (← getValueType e).isAppOf ``List | return #[]
  (← collectElementTests call (← getValueType list).appArg!).flatMapM fun test => #[id, mkNot].flatMapM fun negate => do
    let predicate ← lambdaTelescope test fun xs condition => do mkLambdaFVars xs (← mkDecide (negate condition))
    let applications := #[(``List.filter, #[predicate, list]), (``List.countP, #[predicate, list]),
      (``List.dropWhile, #[predicate, list]), (``List.any, #[list, predicate]), (``List.all, #[list, predicate])]
    applications.filterMapM fun (name, arguments) => do getSymbol? (← mkAppM name arguments)

/-- `∀ variables, pattern variables = term`, or the same up to permutation. -/
private def synthesizeEquation? (program : Program) (symbols : Array Symbol) (pattern : Expr) (isPermutation : Bool) :
    SynthesisM (Option Expr) := lambdaTelescope pattern fun variables left => do
  let relate (right : Expr) : MetaM Expr := do
    if isPermutation then mkAppM ``List.Perm #[left, right]
    else if right.isTrue then return left
    else if ← isProp left then return mkIff left right else mkEq left right
  let parameters ← (← collectVariables #[pattern]).filterM fun x => return (← inferType x).isConst
  -- A lemma about `append` that mentions `reverse` would be harder than the goal that needs it.
  let env ← getEnv
  let head := left.getAppFn.constName!
  let symbols := symbols.filter fun symbol => symbol.function.getLambdaBody.getAppFn.constName?.all fun name =>
    !program.nonrecursive.contains name && !(program.recursive.contains head && isDefinedThrough env name head)
  let isPlainCall := !isPermutation && program.recursive.contains head && left.getAppArgs.all (!·.isApp)
  let symbols := symbols ++ (← if isPlainCall then Array.flatten <$> tryBuild (collectTraversals left) else pure #[])
  let calls := left.getAppArgs.filter (·.getAppFn.constName?.any program.recursive.contains)
  -- That a function preserves a predicate is easier to prove as an implication, which generalization finds.
  let isPredicate := (← isProp left) || (← inferType left).isConstOf ``Bool
  let isPreservation := isPredicate && (← getValuePositions? left).any fun positions =>
    positions.size == 1 && (left.getArg! positions[0]!).getAppFn.constName?.any program.recursive.contains
  let right? ← synthesizeTerm? symbols (variables ++ parameters) left
    (if isPermutation then Value.isPermutation else (· == ·))
    (fun e => pure (!calls.contains e) <&&> not <$> isInstanceOf e pattern)
    (fun right => do passesTest #[] (← relate right))
  -- Such an equation, as `f xs = f xs.reverse`, would only rewrite a call to a larger one.
  let isExpansion (right : Expr) := right.sizeWithoutSharing > left.sizeWithoutSharing &&
    left.getUsedConstants.all right.getUsedConstants.contains
  let isUseful (right : Expr) := right.getAppFn != left.getAppFn || !(isPreservation || isExpansion right)
  (right?.filter isUseful).mapM fun right => do mkForallFVars variables (← relate right)

/-- `∀ a b, f a b = f b a`, which as a rewrite rule matches its own right side. -/
private def conjectureCommutativity? (pattern : Expr) : EvalM (Option Expr) := lambdaTelescope pattern fun xs left => do
  let #[a, b] := xs | return none
  if (← inferType a) != (← inferType b) || (← isProp left) then return none
  let equation ← mkEq left (pattern.beta #[b, a])
  if ← passesTest #[] equation then mkForallFVars xs equation else return none

/-- The conclusion of `statement` with its variables numbered by first occurrence, and the same with swapped sides. -/
def getShapes (statement : Expr) : MetaM (Array Expr) := forallTelescope statement fun _ conclusion => do
  let swap (e : Expr) := if e.getAppNumArgs < 2 then e else mkApp2 e.appFn!.appFn! e.appArg! e.appFn!.appArg!
  return ((splitConjunction conclusion).flatMap fun e => #[e, swap e]).map fun e =>
    e.abstract ((collectFVars {} e).fvarIds.map .fvar)

/-- Gives the premises of `statement` distinct names. Returns the number of its binders. -/
private def namePremises (statement : Expr) : MetaM (Expr × Nat) := forallTelescope statement fun xs conclusion => do
  let mut context ← getLCtx
  let mut used ← (← collectVariables #[statement]).mapM (·.fvarId!.getUserName)
  for x in xs do
    let name ← if ← isProof x then pure (chooseName ["h"] used) else
      pure (chooseName [toString (← x.fvarId!.getUserName).eraseMacroScopes] used)
    (context, used) := (context.setUserName x.fvarId! name, used.push name)
  return (context.mkForall xs conclusion, xs.size)

structure TestedLemma where
  statement : Expr
  binderCount : Nat
  /-- Whether it generalizes a whole stuck goal. An equation for a subterm is more often easy to prove. -/
  isGeneralization : Bool

/-- An equation that states one of the recursive functions of `program` in the library's terms, the innermost first. -/
def conjectureClosedForm? (program : Program) : SynthesisM (Option TestedLemma) := do
  program.recursive.reverse.findSomeM? fun name => do
    let info ← getConstInfo name
    let some pattern ← forallTelescope info.type fun xs type => do
      let isFirstOrder (type : Expr) := pure (!type.hasFVar && !type.isForall && !type.isSort) <&&> not <$> isProp type
      unless ← pure info.levelParams.isEmpty <&&> ((← xs.mapM (inferType ·)).push type).allM (isFirstOrder ·) do
        return none
      some <$> abstractTerms xs.toList (mkAppN (mkConst name))
      | return none
    let types ← lambdaTelescope pattern fun xs call => (xs.push call).mapM (getValueType ·)
    let symbols ← types.toList.eraseDups.toArray.flatMapM (getLibrarySymbols ·)
    (← synthesizeEquation? program symbols pattern false).mapM fun equation => do
      let (statement, binderCount) ← namePremises equation
      return { statement, binderCount, isGeneralization := false }

/--
Emits the lemmas that pass their tests, the most general equation first. None has the shape of a statement or is
`excluded`, except that an obligation of an invariant is restated without the hypotheses that would block its induction.
With `isConjunct`, the goal is a part of a specification, to which no induction has been applied.
-/
def conjectureLemmas (program : Program) (goal : MVarId) (excluded : Array Expr) (isObligation isConjunct : Bool)
    (emit : TestedLemma → MetaM Unit) : SynthesisM Unit := do
  let { maxCaseCount, maxPatternCount, .. } ← readThe LemmaLimits
  let scope ← getLCtx
  let statements := (← getStatements goal).map (·.2)
  let goal := (← goal.intros).2
  let known ← IO.mkRef (excluded ++ (← (statements.extract isObligation.toNat).flatMapM (getShapes ·)))
  let propose (statement : Expr) (isGeneralization := false) : MetaM Bool := do
    let shapes ← getShapes statement
    if !isInScope scope statement || shapes.all (← known.get).contains then return false
    known.modify (· ++ shapes)
    let (statement, binderCount) ← namePremises statement
    emit { statement, binderCount, isGeneralization }
    return true
  if isConjunct then
    -- The goal is an instance of this lemma, so no other is needed.
    if ← (← generalizeArguments? program goal).toList.anyM (propose ·) then return
  let stuckGoals := (← findStuckGoals (← createSimpContext program) goal 2).take maxCaseCount
  -- These come first, since the synthesis of equations may use all remaining heartbeats.
  for stuck in stuckGoals do
    for statement in ← conjectureGeneralizations program stuck isObligation do
      discard (propose statement (isGeneralization := true))
  let mut patterns : Array (Nat × Expr) := #[]
  for stuck in stuckGoals do
    for (location, statement) in ← stuck.withContext (getStatements stuck) do
      if location.isEmpty || !(statement.isForall || location.startsWith "ih") then
        patterns := patterns ++ (← stuck.withContext (collectFromSubterms statement (generalizeSubterm program)))
  let ordered := ((patterns.filter (isInScope scope ·.2)).toList.mergeSort (·.1 ≤ ·.1)).eraseDups
  for (_, pattern) in ordered.filter (·.1 == 4) do
    let some statement ← characterizeMembership? pattern | continue
    -- An equivalence removes the call from the goal, so any further lemma is for the goal that it leaves.
    if (← propose statement) && statement.getForallBody.isAppOf ``Iff then return
  let symbols ← collectSymbolTable program scope (statements ++ (ordered.map (·.2)).toArray)
  let hasPermutation := [``List.Perm, ``List.isPerm].any program.library.contains
  let mut (solved, count) := ((#[] : Array Expr), 0)
  for (size, pattern) in ordered do
    let isSubsumed ← lambdaTelescope pattern fun _ body => do
      (← collectApplications body).anyM fun e => pure (!e.hasLooseBVars) <&&> solved.anyM (isInstanceOf e ·)
    if isSubsumed || count ≥ maxPatternCount then continue
    count := count + 1
    if let some equation ← synthesizeEquation? program symbols pattern false then
      if ← propose equation then solved := solved.push pattern
    else if size == 2 then
      let isList ← lambdaTelescope pattern fun _ body => return (← getValueType body).isAppOf ``List
      let weaker? ← if isList && hasPermutation then synthesizeEquation? program symbols pattern true
        else conjectureCommutativity? pattern
      discard <| weaker?.mapM (propose ·)

end LspProver.Conjecture
