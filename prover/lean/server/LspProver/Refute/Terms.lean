import LspProver.Refute.Inputs

/-!
Enumerates terms in a goal's variables by their number of operators. Of the numeric terms that have the same values on
all samples, only the first is kept.
-/
open Lean Meta

namespace LspProver.Refute

structure SampledTerm where
  term : Expr
  /-- Its value on each sample, if its type is numeric. -/
  numbers : Array Rat := #[]
  /-- Large and negative constants are candidates, but would multiply the number of terms as operands. -/
  isOperand : Bool := true
  deriving Inhabited

structure TermContext where
  variables : Array Expr
  /-- Each has a value for each of `variables`. -/
  samples : Array (Array Expr)
  /-- The terms that count as having no operator. -/
  atoms : Array Expr
  /-- Whether `Fin` instantiates a type variable. The goal itself then has no numerals of that type. -/
  isPolymorphic : Bool
  /-- The most terms of one type and level. -/
  maxTermCount : Nat

structure TermCache where
  levels : Std.HashMap (Expr × Nat) (Array SampledTerm) := {}
  signatures : Std.HashSet (Expr × UInt64) := {}

abbrev TermM := ReaderT TermContext (StateRefT TermCache TestM)

/-- The value of `term` on the sample at `index`. -/
def SampledTerm.instantiate (term : SampledTerm) (type : Expr) (index : Nat) : TermM Expr := do
  if let some number := term.numbers[index]? then
    if let some literal ← mkNumber? type number then return literal
  let context ← readThe TermContext
  return term.term.replaceFVars context.variables context.samples[index]!

private def sampleTerm? (type term : Expr) (isOperand := true) : TermM (Option SampledTerm) := do
  unless isNumberType type do return some { term, isOperand }
  let context ← readThe TermContext
  let numbers? ← OptionT.run (m := TestM) <| context.samples.mapM fun sample =>
    evaluateNumber (some decideCondition) (term.replaceFVars context.variables sample)
  return numbers?.map ({ term, numbers := ·, isOperand })

/-- Whether no earlier term of `type` has these `numbers`. It records them. -/
private def isNewSignature (type : Expr) (numbers : Array Rat) : TermM Bool :=
  let key := (type, numbers.foldl (fun key q => mixHash key (mixHash (hash q.num) (hash q.den))) 7)
  modifyGetThe TermCache fun cache =>
    let (isKnown, signatures) := cache.signatures.containsThenInsert key
    (!isKnown, { cache with signatures })

private def getAtoms (type : Expr) : TermM (Array Expr) := do
  (← readThe TermContext).atoms.filterMapM fun atom => do
    let atomType ← inferType atom
    if atomType == type then return some atom
    unless isIntegralType atomType && isNumberType type && atom.hasFVar do return none
    withLimit (·.elaborationHeartbeats) none do
      if type.isConstOf ``Nat then return mkApp (mkConst ``Int.natAbs) atom
      some <$> mkAppOptM (if atomType.isConstOf ``Nat then ``Nat.cast else ``Int.cast) #[type, none, atom]

private def getConstants (type : Expr) (level : Nat) : TermM (Array Expr) := do
  if type.hasFVar then return #[]
  if (← readThe TermContext).isPolymorphic && (type.find? (·.isConstOf ``Fin)).isSome then
    if level > 0 then return #[]
    if type.isAppOf ``Fin then return (← tryElaborate? (mkDefault type)).toArray
    return ← getValues type 0
  let width := if isIntegralType type then 8 else 2
  let sizes := if level == 0 then Array.range 3 else Array.range' (3 + (level - 1) * width) width
  sizes.flatMapM (getValues type ·)

/-- The operators of `type`, each applied to its instance, with whether it is commutative. -/
private def getBinaryOperators (type : Expr) : MetaM (Array (Name × Expr × Bool)) := do
  let table := if isNumberType type then
      #[(``HAdd.hAdd, true), (``HMul.hMul, true), (``HSub.hSub, false), (``HDiv.hDiv, false), (``Max.max, true),
        (``Min.min, true)] ++ if isIntegralType type then #[(``HMod.hMod, false)] else #[]
    else if type.isAppOf ``List || type.isAppOf ``Array then #[(``HAppend.hAppend, false)] else #[]
  withLocalDeclD `x type fun x => table.filterMapM fun (name, isCommutative) =>
    tryElaborate? do return (name, (← mkAppM name #[x, x]).getBoundedAppFn 2, isCommutative)

mutual

/-- Calls `visit` with each tuple of terms of `types` whose levels sum to `level`, until it returns true. -/
partial def forEachTuple (types : List Expr) (level : Nat) (visit : Array SampledTerm → TermM Bool)
    (chosen : Array SampledTerm := #[]) : TermM Bool := do
  let type :: rest := types | pure (level == 0) <&&> visit chosen
  (if rest.isEmpty then [level] else (List.range (level + 1)).reverse).anyM fun termLevel => do
    Core.checkSystem "witness"
    (← getTerms type termLevel).anyM fun term => forEachTuple rest (level - termLevel) visit (chosen.push term)

partial def getTerms (type : Expr) (level : Nat) : TermM (Array SampledTerm) := do
  if let some cached := (← getThe TermCache).levels[(type, level)]? then return cached
  -- A term must not get the signature of one with fewer operators.
  if level > 0 then discard (getTerms type (level - 1))
  let found ← IO.mkRef #[]
  let add (term : SampledTerm) : TermM Bool := do
    if ← pure term.numbers.isEmpty <||> isNewSignature type term.numbers then found.modify (·.push term)
    return (← found.get).size ≥ (← readThe TermContext).maxTermCount
  if level == 0 then
    for atom in ← getAtoms type do (← sampleTerm? type atom).forM (discard <| add ·)
  else applyOperators type (level - 1) add
  for constant in ← getConstants type level do
    let isOperand := !isNumberType type || (level == 0 && constant.nat?.isSome)
    (← sampleTerm? type constant isOperand).forM (discard <| add ·)
  let terms ← found.get
  modifyThe TermCache fun cache => { cache with levels := cache.levels.insert (type, level) terms }
  return terms

/-- Calls `add` with each operator and constructor of `type`, applied to operands whose levels sum to `level`. -/
partial def applyOperators (type : Expr) (level : Nat) (add : SampledTerm → TermM Bool) : TermM Unit := do
  let combine (types : List Expr) (build : Array SampledTerm → Option SampledTerm) : TermM Unit :=
    discard <| forEachTuple types level fun operands =>
      pure (operands.all (·.isOperand)) <&&> (build operands).toList.anyM add
  if type.isConstOf ``Int || isDenseType type then
    let negation ← mkAppOptM ``Neg.neg #[type, none]
    combine [type] fun operands =>
      some { term := mkApp negation operands[0]!.term, numbers := operands[0]!.numbers.map (- ·) }
  for (name, operator, isCommutative) in ← getBinaryOperators type do
    let maxBitCount := (← getLimits).maxBitCount
    let compute := operators[name]?.map (·.apply maxBitCount type)
    combine [type, type] fun operands => do
      let (a, b) := (operands[0]!, operands[1]!)
      guard (a.term.hasFVar || b.term.hasFVar)
      -- Terms are written as in `n + 1` and `2 * n`.
      guard (name != ``HAdd.hAdd || a.term != b.term)
      guard (!isCommutative || (if name == ``HMul.hMul then b else a).term.hasFVar)
      let numbers := a.numbers.zipWith (fun x y => (compute.bind (· x y)).getD 0) b.numbers
      return { term := mkApp2 operator a.term b.term, numbers }
  let some (.inductInfo info) := type.getAppFn.constName?.bind (← getEnv).find? | return
  if isNumberType type || info.numIndices > 0 then return
  let apply (name : Name) := mkAppN (mkConst name type.getAppFn.constLevels!) type.getAppArgs
  for function in (info.ctors ++ if info.name == ``List then [``List.reverse, ``List.tail] else []).map apply do
    let fields? ← forallTelescope (← inferType function) fun xs _ => do
      let types ← xs.toList.mapM (inferType ·)
      let isDependent := types.any (·.hasAnyFVar (xs.contains <| .fvar ·))
      return if isDependent || (← types.anyM (isProp ·)) then none else some types
    let some fields := fields? | continue
    combine fields fun operands =>
      if operands.any (·.term.hasFVar) then some { term := mkAppN function (operands.map (·.term)) } else none

end

end LspProver.Refute
