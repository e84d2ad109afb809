import LspProver.Feature.Environment

/-! Pantograph's `frontend.track` and `frontend.refactor`, which treat a file with `sorry`s as a specification. -/
open Lean Meta Elab

namespace LspProver.Feature.Specification
open Frontend

/-- Throws unless `name`, and each constant that its meaning depends on, is the same in `solution` but for `sorry`s. -/
private partial def compareConstant (specification solution : Environment) (name : Name) :
    StateT NameSet (Except String) Unit := do
  if specification.isImportedConst name || (← get).contains name then return
  modify (·.insert name)
  let some expected := specification.find? name | return
  let some actual := solution.find? name | throw s!"`{name}` is missing"
  let describe (info : ConstantInfo) := (Environment.getKindLetter info, info.levelParams, info.type, info.isUnsafe,
    if let .inductInfo info := info then info.ctors else [])
  if describe expected != describe actual then throw s!"The type or the kind of `{name}` has changed"
  if isNoncomputable solution name && !isNoncomputable specification name then
    throw s!"`{name}` has become noncomputable"
  let value? := (expected.value? (allowOpaque := true)).filter (!expected.isTheorem && !·.hasSorry)
  if value?.isSome && value? != actual.value? (allowOpaque := true) then throw s!"The value of `{name}` has changed"
  for term in expected.type :: value?.toList do term.getUsedConstants.forM (compareConstant specification solution)

private def trackSolution (request : Request) : IO Json := do
  let base := (← getCommandState).env
  let (specificationUnits, specification) ← elaborateText request (← request.get String "src")
  let (solutionUnits, solution) ← elaborateText request (← request.get String "dst")
  let getMessages (units : Array CompilationUnit) := messagesToJson (units.foldl (· ++ ·.command.messages) {})
  if (findError? (specificationUnits ++ solutionUnits)).isSome then
    return json% { srcMessages: $(← getMessages specificationUnits), dstMessages: $(← getMessages solutionUnits) }
  let constants := getNewConstants base solution.env
  let comparison : Except String Unit := StateT.run' (s := {}) do
    for info in getNewConstants base specification.env do
      unless isAuxiliary info.name do compareConstant specification.env solution.env info.name
    for info in constants do
      if (getTypeAndValue info).any (·.hasSorry) then throw s!"`{info.name}` contains a `sorry`"
      if info matches .axiomInfo _ && !(← get).contains info.name then throw s!"`{info.name}` is a new axiom"
  -- The solution may have disabled the kernel.
  let replay := Lean.Environment.replay (.ofList (constants.toList.map fun info => (info.name, info))) base
  let failure ← match ← (IO.ofExcept comparison *> replay).toBaseIO with
    | .ok _ => pure none
    | .error error => pure (some (toString error))
  return json% { srcMessages: [], dstMessages: [], failure: $failure }

/-- The declaration of `unit`, if its whole value is `sorry`. -/
private def findStub? (unit : CompilationUnit) : Option ConstantInfo :=
  unit.constants.find? fun info => !isAuxiliary info.name &&
    (info.value? (allowOpaque := true)).any (·.getLambdaBody.isAppOf ``sorryAx)

/-- A definition whose type is the subtype of the values of `subject` that satisfy `properties`. -/
private def printComposite (subject : ConstantInfo) (properties : List ConstantInfo) : MetaM String := do
  let name := subject.name.componentsRev.head!
  let type ← withLocalDeclD name subject.type fun var => do
    let conjuncts := properties.map (·.type.replace fun e => if e.isConstOf subject.name then some var else none)
    mkAppM ``Subtype #[← mkLambdaFVars #[var] (conjuncts.dropLast.foldr mkAnd conjuncts.getLast!)]
  let documentation := ((← findSimpleDocString? (← getEnv) subject.name).map (s!"/-- {·}-/\n")).getD ""
  let printed ← withOptions (·.setBool `pp.funBinderTypes true) (ppExpr type)
  return s!"{documentation}def {name.appendAfter "_composite"} : {(printed.nest 4).pretty} :=\n  sorry"

/-- Merges each definition that is a `sorry` with the theorems about it that are `sorry`s. Other commands stay. -/
private def refactorStubs (request : Request) : IO Json := do
  let text ← request.get String "file"
  let coreOptions := (← request.get? (List String) "coreOptions").getD []
  let (units, _) ← elaborateText request text
  if let some error := findError? units then return errorReply "frontend" (← error.toString)
  let mut pieces := units.map fun unit =>
    some (toString (Substring.Raw.mk text unit.before.parser.pos unit.command.after.parser.pos).trim)
  let stubs := units.zipIdx.filterMap fun (unit, index) => (findStub? unit).map (·, index)
  let mut claimed : Array Nat := #[]
  for (subject, subjectIndex) in stubs do
    let properties := stubs.filter fun (info, _) => info.isTheorem && info.type.getUsedConstants.contains subject.name
    let some (_, lastIndex) := properties.back? | continue
    let merged := (properties.map (·.1.name)).push subject.name
    let indices := (properties.map (·.2)).push subjectIndex
    for (unit, index) in units.zipIdx do
      let isUsed := !indices.contains index &&
        unit.constants.any fun info => merged.any info.getUsedConstantsAsSet.contains
      if isUsed || (indices.contains index && claimed.contains index) then
        return errorReply "frontend"
          s!"Cannot merge `{subject.name}`: its theorems must be its only uses, and have no other subject"
    claimed := claimed ++ indices
    let state := units[lastIndex]?.map (·.before.state) |>.getD (← getCommandState)
    let options ← Language.Lean.reparseOptions <| coreOptions.foldl (init := {}) fun options option =>
      let parts := option.splitOn "="
      options.set (parts.headD "").toName ("=".intercalate parts.tail)
    let composite ← (← ProofState.empty (← Scope.ofCommandState state)).run request.cancel <|
      withOptions (·.mergeBy (fun _ _ value => value) options) (printComposite subject (properties.toList.map (·.1)))
    for index in indices do pieces := pieces.set! index none
    pieces := pieces.set! lastIndex composite
  let file := String.join (pieces.toList.reduceOption.map ("\n" ++ ·))
  if let some error := findError? (← elaborateText request file).1 then
    return errorReply "frontend" s!"The merged text does not elaborate; try `coreOptions`: {← error.toString}"
  return json% { file: $file }

def commands : Commands := [("frontend.track", trackSolution), ("frontend.refactor", refactorStubs)]

end LspProver.Feature.Specification
