import LspProver.Dependencies

/-!
A stub is a `sorry` for data. Under a binder, Lean treats it as a constant function, so `f a = f b` holds by `rfl`
although it is false for most definitions of `f`. A proof is therefore checked again by the kernel, against copies of
the declarations in which each stub is an unknown function of the variables in scope.
-/
open Lean Meta

namespace LspProver

/-- A new `sorry` of `type` that is applied to all local variables. -/
def mkOpaqueSorry (type : Expr) : MetaM Expr := do
  let locals ← getLocalVariables
  let function ← mkLabeledSorry (← mkForallFVars locals type) (synthetic := false) (unique := true)
  return mkAppN function (← locals.filterM (not <$> ·.fvarId!.isLetVar))

private def makeStubsOpaque (e : Expr) : MetaM Expr := withLCtx {} {} do
  unless e.hasSorry do return e
  Meta.transform e fun subterm => do
    let some stub := subterm.getSorry? | return .continue
    let isUniqueConstant := (← getLCtx).isEmpty && stub.appArg!.name?.isSome
    if isUniqueConstant || (← isProof stub) then return .continue
    return .done (mkAppN (← mkOpaqueSorry (← inferType stub)) (subterm.getAppArgs.extract stub.getAppNumArgs))

private structure CopyState where
  kernelEnv : Kernel.Environment
  /-- For each visited constant, whether it has a copy. -/
  isCopied : NameMap Bool := {}
  stubs : NameSet := {}

private abbrev CopyM := StateRefT CopyState MetaM

private def getCopyName (name : Name) : Name := Name.appendCore `_opaque name

private def markCopied (names : List Name) (isCopied : Bool) : CopyM Unit :=
  modify fun state => { state with isCopied := names.foldl (·.insert · isCopied) state.isCopied }

private partial def renameConstants (isCopied : NameMap Bool) (e : Expr) : Expr :=
  e.replace fun
    | .const name levels => if isCopied.getD name false then some (.const (getCopyName name) levels) else none
    | .proj name index value =>
      if isCopied.getD name false then some (.proj (getCopyName name) index (renameConstants isCopied value)) else none
    | _ => none

/-- Whether the kernel accepts `declaration`. -/
private def tryAddDeclaration (declaration : Declaration) : CopyM Bool := do
  let result ← addKernelDeclaration (← get).kernelEnv (← getOptions) declaration
  Core.checkInterrupted
  let .ok kernelEnv := result | return false
  modify ({ · with kernelEnv })
  return true

mutual

/-- The copies of `terms`, which make up the declarations `names`; `none` if they do not depend on a stub. -/
private partial def copyTerms (names : List Name) (terms : Array Expr) : CopyM (Option (Array Expr)) := do
  markCopied names false
  let dependencies ← (terms.flatMap (·.getUsedConstants)).filterM copyConstant
  let opaqueTerms ← terms.mapM (makeStubsOpaque ·)
  if opaqueTerms != terms then modify fun state => { state with stubs := state.stubs.insert names.head! }
  else if dependencies.isEmpty then return none
  markCopied names true
  return opaqueTerms.map (renameConstants (← get).isCopied)

private partial def copyInductive (info : InductiveVal) : CopyM Unit := do
  let types ← info.all.mapM getConstInfoInduct
  let members ← (types.flatMap fun type => type.name :: type.ctors).mapM getConstInfo
  let some copies ← copyTerms (members.map (·.name)) (members.map (·.type)).toArray | return
  let getType (name : Name) := copies[members.findIdx (·.name == name)]!
  let types := types.map fun type => {
    name := getCopyName type.name, type := getType type.name
    ctors := type.ctors.map fun name => { name := getCopyName name, type := getType name } }
  discard <| tryAddDeclaration (.inductDecl info.levelParams info.numParams types false)

/-- Whether `name` depends on a stub. If so it is copied, unless it is a theorem that holds only for a constant stub. -/
private partial def copyConstant (name : Name) : CopyM Bool := do
  if let some isCopied := (← get).isCopied.find? name then return isCopied
  if ← pure ((← getEnv).isImportedConst name) <&&> isUnconditionalImport name then return false
  match (← getEnv).find? name with
  | none => pure ()
  | some (.inductInfo info) => copyInductive info
  | some (.ctorInfo info) => discard (copyConstant info.induct)
  | some (.recInfo info) => markCopied [name] (← copyConstant info.all.head!)
  | some info =>
    let some copies ← copyTerms [name] (getTypeAndValue info) | return false
    let header : ConstantVal := { name := getCopyName name, levelParams := info.levelParams, type := copies[0]! }
    let isAdded ← match info with
      | .thmInfo _ => discard (tryAddDeclaration (.thmDecl { header with value := copies[1]! })) *> pure true
      | .defnInfo definition =>
        tryAddDeclaration
          (.defnDecl { definition with toConstantVal := header, value := copies[1]!, all := [header.name] })
      | _ => pure false
    -- The copy of a definition is ill-typed if a stub also occurs in the type of one of its fields.
    unless isAdded do discard <| tryAddDeclaration (.axiomDecl { header with isUnsafe := false })
  return (← get).isCopied.getD name false

end

/-- The stubs that `proof` of `type` depends on, if it is not valid for every definition of them. Otherwise empty. -/
def findAssumedStubs (proof type : Expr) : MetaM NameSet := withoutExporting do
  let value ← instantiateMVars
    (← mkLambdaFVars (← getLCtx).getFVars (← mkExpectedTypeHint proof type) (usedOnly := true))
  let generalizeLevels (e : Expr) := e.replaceLevel fun | .mvar id => some (.param id.name) | _ => none
  let (type, value) := (generalizeLevels (← instantiateMVars (← inferType value)), generalizeLevels value)
  let check : CopyM NameSet := do
    if (← value.getUsedConstants.filterM copyConstant).isEmpty then return {}
    let rename := renameConstants (← get).isCopied
    let levelParams := (collectLevelParams {} value).params.toList
    let isValid ← tryAddDeclaration
      (.thmDecl { name := `_opaque_check, levelParams, type := rename type, value := rename value })
    if isValid then return {} else return (← get).stubs
  check.run' { kernelEnv := (← getEnv).toKernelEnv }

/--
The dependencies of `proof` minus those of `statement`, plus the stubs whose definition it depends on. An unproved lemma
that `proof` cites stays, if `statement` has it only through a definition.
-/
def Dependencies.subtractAndCheckStubs (dependencies statement : Dependencies) (proof type : Expr) :
    MetaM Dependencies := do
  let remaining := dependencies.subtract statement
  if statement.unproved.isEmpty then return remaining
  let env ← getEnv
  let lemmas := dependencies.cited.filter fun name =>
    dependencies.unproved.contains name && !statement.cited.contains name && wasOriginallyTheorem env name &&
      !isAuxiliary name
  return { remaining with unproved := remaining.unproved ++ NameSet.ofArray lemmas ++ (← findAssumedStubs proof type) }

end LspProver
