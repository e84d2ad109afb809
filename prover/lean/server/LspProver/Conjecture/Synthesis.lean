import LspProver.Conjecture.Program

/-! Finds a small term that agrees with a given term on sampled values, by bottom-up enumeration. -/
open Lean Meta

namespace LspProver.Conjecture

/-- In a form that can be compared syntactically. -/
def getValueType (e : Expr) : MetaM Expr := do whnfR (← instantiateMVars (← inferType e))

/-- A function of first-order values. Its types, instances and function arguments are fixed. -/
structure Symbol where
  function : Expr
  parameterTypes : Array Expr
  type : Expr
  deriving Inhabited

/-- The indices of the arguments of `e` that are first-order values, or `none` if `e` is not a symbol's application. -/
def getValuePositions? (e : Expr) : MetaM (Option (Array Nat)) := do
  let .const name _ := e.getAppFn | return none
  if (← isMatcher name) || (← getValueType e).isForall || (← isType e <&&> not <$> isProp e) then return none
  if e.isAppOf ``OfNat.ofNat || e.isCharLit then return some #[]
  let mut positions := #[]
  for ((argument, parameter), index) in
      (e.getAppArgs.zip (← getFunInfoNArgs e.getAppFn e.getAppNumArgs).paramInfo).zipIdx do
    if parameter.isProp || parameter.isDecInst then return none
    let type ← getValueType argument
    if parameter.isExplicit && !parameter.hasFwdDeps && !type.isForall && (type.isProp || !type.isSort) then
      positions := positions.push index
  return some positions

def getSymbol? (e : Expr) : MetaM (Option Symbol) := do
  let some positions ← getValuePositions? e | return none
  let parameterTypes ← positions.mapM fun index => do getValueType (e.getArg! index)
  let arguments := positions.zipIdx.foldl (init := e.getAppArgs) fun arguments (position, index) =>
    arguments.set! position (.bvar (positions.size - 1 - index))
  let function := parameterTypes.foldr (.lam `x · · .default) (mkAppN e.getAppFn arguments)
  return some { function, parameterTypes, type := ← getValueType e }

/-- The library's basic functions on `type`, through which a user's function is often characterized. -/
def getLibrarySymbols (type : Expr) : MetaM (Array Symbol) := withLocalDeclD `x type fun x => do
  let apply (name : Name) (arguments : Array Expr) := tryBuild (mkAppM name arguments)
  let describe (terms : Array Expr) := terms.filterMapM getSymbol?
  match_expr type with
  | List element => withLocalDeclD `a element fun a => do
    describe <| #[← mkListLit element []] ++ (← apply ``List.cons #[a, x]) ++ (← apply ``HAppend.hAppend #[x, x]) ++
      (← apply ``List.reverse #[x]) ++ (← apply ``List.length #[x]) ++ (← apply ``List.count #[a, x]) ++
      (← apply ``List.sum #[x]) ++ (← apply ``List.contains #[x, a])
  | Nat => describe #[mkNatLit 0, mkNatLit 1, mkNatAdd x x, mkNatMul x x]
  | Int => describe #[mkIntLit 0, mkIntAdd x x, mkIntMul x x]
  | Bool => describe #[toExpr true, toExpr false]
  | _ => describe (if type.isProp then #[mkConst ``True] else #[])

private structure Entry where
  term : Expr
  /-- Its value for each assignment. -/
  values : Array Value
  /-- The set of its variables, as a bit mask. -/
  mask : Nat
  deriving Inhabited

/-- The terms by type and size. No two of them agree on all assignments. -/
private abbrev Bank := Std.HashMap (Expr × Nat) (Array Entry)

/-- A request's limits on conjecturing lemmas. -/
structure LemmaLimits where
  /-- The stuck goals, and the subterms of those for which an equation is synthesized. -/
  maxCaseCount : Nat
  maxPatternCount : Nat
  /-- In symbols. -/
  maxTermSize : Nat
  maxOperandSize : Nat
  /-- The operands of one size with one head symbol. -/
  maxEntryCount : Nat
  deriving FromJson

/-- The tuples of entries with `types` whose sizes sum to `size`. -/
private def getOperands (bank : Bank) (maxOperandSize : Nat) (types : List Expr) (size : Nat) : Array (List Entry) :=
  match types with
  | [] => if size == 0 then #[[]] else #[]
  | type :: rest => (Array.range (min size maxOperandSize)).flatMap fun index =>
    let entries := bank.getD (type, index + 1) #[]
    if entries.isEmpty then #[] else
    let others := getOperands bank maxOperandSize rest (size - index - 1)
    entries.flatMap fun entry => others.map (entry :: ·)

/-- The results of applications, by the function, the assignment's index if the function has variables, and operands. -/
abbrev SynthesisM := ReaderT LemmaLimits (StateRefT (Std.HashMap (Expr × List Value) (Option Value)) EvalM)

private def applySymbol (symbol : Symbol) (isClosed : Bool) (assignment : Assignment) (operands : List Value) :
    SynthesisM (Option Value) := do
  unless isClosed do return ← evaluate assignment symbol.function operands
  if let some cached := (← get)[(symbol.function, operands)]? then return cached
  let value ← evaluate assignment symbol.function operands
  modify (·.insert (symbol.function, operands) value)
  return value

/--
The smallest term over `symbols` and `variables` whose values `agree` with those of `goal`, and that `isAccepted`.
`isAllowed` restricts its subterms.
-/
def synthesizeTerm? (symbols : Array Symbol) (variables : Array Expr) (goal : Expr) (agree : Value → Value → Bool)
    (isAllowed : Expr → MetaM Bool) (isAccepted : Expr → EvalM Bool) : SynthesisM (Option Expr) := do
  let { maxTermSize, maxOperandSize, maxEntryCount, .. } ← readThe LemmaLimits
  let context ← collectVariables (#[goal] ++ symbols.map (·.function))
  let samples ← (← drawAssignments context 14 3).filterMapM fun assignment =>
    return (← evaluate assignment goal).map (assignment, ·)
  if samples.size < 4 then return none
  let type ← getValueType goal
  let areClosed ← symbols.mapM fun symbol => (collectFVars {} symbol.function).fvarIds.allM fun id => do
    isType (.fvar id) <||> (Option.isSome <$> isClass? (← id.getType))
  -- A variable on which the goal depends must occur in the result. That excludes most terms without an evaluation.
  let mut required := 0
  for (x, index) in variables.zipIdx do
    let isRelevant ← (samples.zip (samples.extract 1)).anyM fun ((assignment, expected), other, _) =>
      return (← evaluate ((other.filter (·.1 == x.fvarId!)) ++ assignment) goal).any (!agree · expected)
    if isRelevant then required := required ||| 1 <<< index
  let mut (bank, seen) := (({} : Bank), ({} : Std.HashSet (Expr × Array Value)))
  for (x, index) in variables.zipIdx do
    let values := samples.map fun (assignment, _) => (assignment.lookup x.fvarId!).getD .erased
    let xType ← getValueType x
    if xType == type && (values.zip samples).all (fun (value, _, expected) => agree value expected) then
      if ← isAccepted x then return x
    bank := bank.insert (xType, 1) ((bank.getD (xType, 1) #[]).push { term := x, values, mask := 1 <<< index })
    seen := seen.insert (xType, values)
  let mut rejectedCount := 0
  for size in [1:maxTermSize + 1] do
    for (symbol, isClosed) in symbols.zip areClosed do
      let isOperand := size ≤ maxOperandSize
      unless isOperand || (symbol.type == type && size + symbol.parameterTypes.size ≤ maxTermSize + 2) do continue
      let ownMask := variables.zipIdx.foldl (init := 0) fun mask (x, index) =>
        if !isClosed && x.occurs symbol.function then mask ||| 1 <<< index else mask
      let mut addedCount := 0
      for operands in getOperands bank maxOperandSize symbol.parameterTypes.toList (size - 1) do
        let mask := operands.foldl (· ||| ·.mask) ownMask
        let getValue (index : Nat) := applySymbol symbol isClosed (samples[index]!).1 (operands.map (·.values[index]!))
        let getTerm (_ : Unit) := symbol.function.beta (operands.map (·.term)).toArray
        if symbol.type == type && mask &&& required == required then
          if ← samples.size.allM fun index _ => return (← getValue index).any (agree · (samples[index]!).2) then
            unless ← isAllowed (getTerm ()) do continue
            if ← isAccepted (getTerm ()) then return getTerm ()
            -- The samples miss a case, and some equivalent term would pass the test by chance.
            rejectedCount := rejectedCount + 1
            if rejectedCount > 2 then return none
            continue
        unless isOperand && addedCount < maxEntryCount && (mask != 0 || size ≤ 2) do continue
        let some values := (← (Array.range samples.size).mapM getValue).mapM id | continue
        if seen.contains (symbol.type, values) || !(← isAllowed (getTerm ())) then continue
        let entries := (bank.getD (symbol.type, size) #[]).push { term := getTerm (), values, mask }
        (bank, seen) := (bank.insert (symbol.type, size) entries, seen.insert (symbol.type, values))
        addedCount := addedCount + 1
  return none

end LspProver.Conjecture
