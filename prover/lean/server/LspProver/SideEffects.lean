import LspProver.Compatibility

/-!
Static analysis of whether code writes a file, starts a process or opens a socket. It follows the call graph through
the user's code and the libraries, and stops at the toolchain, whose effectful functions are listed here.
-/
open Lean Elab

namespace LspProver

def isToolchainConstant (env : Environment) (name : Name) : Bool :=
  (getModule? env name).any ([`Init, `Std, `Lean].contains ·.getRoot)

def processFunctions : List Name := [`IO.Process.spawn, `IO.Process.output, `IO.Process.run]

private def fileFunctions : List Name := [
  `IO.FS.writeFile, `IO.FS.writeBinFile, `IO.FS.createDir, `IO.FS.createDirAll, `IO.FS.removeFile, `IO.FS.removeDir,
  `IO.FS.removeDirAll, `IO.FS.rename, `IO.FS.hardLink, `IO.FS.Handle.write, `IO.FS.Handle.putStr,
  `IO.FS.Handle.putStrLn, `IO.FS.Handle.truncate, `IO.FS.Mode.write, `IO.FS.Mode.writeNew, `IO.FS.Mode.readWrite,
  `IO.FS.Mode.append, `IO.setAccessRights, `IO.Prim.setAccessRights, `Lean.writeModule, `Lean.saveModuleData,
  `Lean.saveModuleDataParts]

/-- Whether `name` is one of `functions`, or a specialization of one, which the compiler names after the original. -/
def isInstanceOfFunction (functions : List Name) (name : Name) : Bool :=
  functions.any (·.isPrefixOf (privateToUserName name))

def isEffectPrimitive (env : Environment) (name : Name) : Bool :=
  isInstanceOfFunction processFunctions name || isInstanceOfFunction fileFunctions name ||
    (name.getRoot == `Std && name.components.any [`TCP, `UDP, `DNS, `Http].contains) ||
    (isExtern env name && !isToolchainConstant env name)

/-- Both forms of the code are read: a `module` may hide a definition's value, or postpone its compilation. -/
private def getDirectCallees (env : Environment) (name : Name) : Array Name :=
  let compiled := ((IR.findEnvDecl env name).map (IR.collectUsedDecls env [·])).getD #[]
  let source := match env.find? name with
    | some (.defnInfo info) => info.value.getUsedConstants
    | _ => #[]
  compiled ++ source ++ (Compiler.getImplementedBy? env name).toArray

/-- The functions that `roots` call, transitively. It stops at the toolchain, and where `isLeaf` holds. -/
def getCallees (env : Environment) (roots : Array Name) (isLeaf : Name → Bool := fun _ => false) : Array Name :=
  Id.run do
  let mut visited : NameSet := {}
  let mut pending := roots
  while !pending.isEmpty do
    let name := pending.back!
    pending := pending.pop
    if visited.contains name then continue
    visited := visited.insert name
    unless isToolchainConstant env name || isLeaf name do pending := pending ++ getDirectCallees env name
  return visited.toArray

private initialize effectFreeImports : IO.Ref NameSet ← IO.mkRef {}

def hasSideEffect (env : Environment) (roots : Array Name) : BaseIO Bool := do
  let env := env.setExporting false
  let effectFree ← effectFreeImports.get
  -- Aesop's only effect is a statistics file, which it writes if the user sets `aesop.stats.file`.
  let callees := getCallees env roots fun name =>
    effectFree.contains name || (getModule? env name).any (`Aesop).isPrefixOf
  if callees.any (isEffectPrimitive env) then return true
  effectFreeImports.modify fun names => (callees.filter env.isImportedConst).foldl (·.insert ·) names
  return false

/-- The entries for syntax of `kind` that the toolchain did not define. -/
def getForeignEntries (env : Environment) (table : KeyedDeclsAttribute α) (kind : SyntaxNodeKind) :
    List (KeyedDeclsAttribute.AttributeEntry α) :=
  (table.getEntries env kind).filter fun entry =>
    -- Lean marks the entries of the current file as built in, too.
    (!entry.isBuiltin || (env.setExporting false).contains entry.declName) && !isToolchainConstant env entry.declName

/--
Calls `visit` on each part of `root`, with the names of its elaborators from outside the toolchain, and then on the
expansions of its macros from outside the toolchain. Nothing is elaborated.
-/
partial def visitExpansions (root : Syntax) (maxExpansionCount : Nat) (visit : Syntax → List Name → TermElabM Unit) :
    TermElabM Unit :=
  (visitNode root).run' #[]
where
  visitNode (stx : Syntax) : StateRefT (Array Syntax) TermElabM Unit := do
    let .node _ kind args := stx | visit stx []
    let env ← getEnv
    visit stx ((getForeignEntries env Tactic.tacticElabAttribute kind).map (·.declName) ++
      (getForeignEntries env Term.termElabAttribute kind).map (·.declName))
    args.forM visitNode
    let macros := getForeignEntries env macroAttribute kind
    if macros.isEmpty || (← get).any (·.structEq stx) then return
    if (← get).size ≥ maxExpansionCount then throwError "its macros exceed {maxExpansionCount} expansions"
    modify (·.push stx)
    for entry in macros do
      -- A macro that fails here also fails when the tactic runs.
      let expand : TermElabM (Option Syntax) := try some <$> liftMacroM (entry.value stx) catch _ => pure none
      if let some expansion ← expand then withIncRecDepth (visitNode expansion)

def rejectSideEffects (tactic : Syntax) (maxExpansionCount : Nat) : TermElabM Unit :=
  visitExpansions tactic maxExpansionCount fun _ elaborators => do
    if ← pure !elaborators.isEmpty <&&> hasSideEffect (← getEnv) elaborators.toArray then
      throwError "The tactic has a side effect"

end LspProver
