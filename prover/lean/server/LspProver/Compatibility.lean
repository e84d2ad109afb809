import Lean

/-!
The calls into Lean that depend on its version or on its internals. Where a call has alternatives, the first that
elaborates with the user's toolchain is compiled, and the later ones are slower or more conservative.
-/
open Lean Elab

namespace LspProver

/-- The first of the terms that elaborates. Each that does not is logged, so that a test can find an outdated one. -/
local elab "first_elaborating%" alternatives:("| " ppDedent(term))+ : term <= expectedType => do
  let elaborate (stx : Syntax) : TermElabM Expr := Term.withoutErrToSorry <| Term.withSynthesize do
    Term.elabTermEnsuringType stx expectedType
  let terms := alternatives.map (·.raw[1])
  let errors ← terms.mapM fun stx => do
    let saved ← saveState
    try elaborate stx *> pure none catch error => pure (some error) finally saved.restore (restoreInfo := true)
  for (stx, error?) in terms.zip errors do
    if let some error := error? then logInfoAt stx m!"This alternative does not elaborate: {error.toMessageData}"
  elaborate terms[(errors.findIdx? Option.isNone).getD 0]!

/-- The environment of a file with this header. Import errors are thrown. -/
def importEnvironment (header : ModuleHeader) (setup : ModuleSetup) : IO Environment := first_elaborating%
  | (do
    let (env, messages) ← processHeaderCore 0 header.imports header.isModule setup.options.toOptions {}
      (Parser.mkInputContext "" "<header>") (plugins := setup.plugins) (leakEnv := true)
      (mainModule := setup.name) (package? := setup.package?) (arts := setup.importArts)
    if let some error := messages.toList.find? (·.severity matches .error) then
      throw (.userError (← error.data.toString))
    return env)
  | (do
    let env ← importModules header.imports setup.options.toOptions (plugins := setup.plugins) (leakEnv := true)
      (loadExts := true) (level := if header.isModule then .exported else .private) (arts := setup.importArts)
    return env.setMainModule setup.name)

/-- The module that declares `name`, if it is imported. -/
def getModule? (env : Environment) (name : Name) : Option Name :=
  (env.getModuleIdxFor? name).map (env.header.modules[·.toNat]!.module)

/-- The Lake package of the imported module with this index, if Lean records it. -/
def getModulePackage? (env : Environment) (index : Nat) : Option String := first_elaborating%
  | env.getModulePackageByIdx? index
  | none

/-- The context of a command at `position`, as Lean's own frontend creates it. -/
def getCommandContext (input : Parser.InputContext) (state : Command.State) (position : Parser.ModuleParserState) :
    IO Command.Context := first_elaborating%
  | ((Frontend.runCommandElabM read).run { inputCtx := input }).run'
      { commandState := state, parserState := position, cmdPos := position.pos }
  | pure {
      fileName := input.fileName, fileMap := input.fileMap, cmdPos := position.pos, snap? := none, cancelTk? := none }

/-- The input of a parser for `fileMap.source`, which has LF line endings. -/
def mkInputContextOfFileMap (fileMap : FileMap) (fileName : String) : Parser.InputContext := first_elaborating%
  | Parser.InputContext.mk fileMap.source fileName (fileMap := fileMap)
  | Parser.mkInputContext fileMap.source fileName (normalizeLineEndings := false)

/-- The `Meta.Context` in which Lean elaborates a declaration. -/
def getMetaContext (_ : Unit) : Meta.Context := first_elaborating%
  | Command.mkMetaContext
  | {}

/-- `context`, detached from the incremental elaboration, macro expansion and error recovery of its declaration. -/
def detachTermContext (context : Term.Context) : Term.Context :=
  { context with
    tacSnap? := none, macroStack := [], errToSorry := false, mayPostpone := true, autoBoundImplicitContext := .none }

/-- The messages that the asynchronous tasks of a command log. It waits for them. -/
def getAsyncMessages (state : Command.State) : Array MessageLog :=
  state.snapshotTasks.flatMap (·.get.getAll) |>.map (·.diagnostics.msgLog)

def getInfoTrees (state : Command.State) : Array InfoTree := first_elaborating%
  | state.infoState.substituteLazy.get.trees.toArray
  | state.infoState.trees.toArray.map (·.substitute state.infoState.assignment)

/-- Whether `dsimp` may use the theorem `name`, as it does if its proof is `rfl`. -/
def isDefinitionalTheorem (env : Environment) (name : Name) : Bool := first_elaborating%
  | defeqAttr.hasTag env name
  | true

/-- The value of `name` before recursion was compiled away. -/
def getBody? (env : Environment) (name : Name) : Option Expr :=
  let recursiveBody? : Option Expr := first_elaborating%
    | (Structural.eqnInfoExt.find? env name).map (·.value) <|> (WF.eqnInfoExt.find? env name).map (·.value)
    | none
  recursiveBody? <|> (env.find? name).bind (·.value?)

def skipKernelOption : Name := `debug.skipKernelTC

def enableKernel (options : Options) : Options := options.setBool skipKernelOption false

/-- Checks `declaration` within the limits in `options`, and adds it to `env`. It can be cancelled. -/
def addKernelDeclaration (env : Kernel.Environment) (options : Options) (declaration : Declaration) :
    CoreM (Except Kernel.Exception Kernel.Environment) :=
  return env.addDecl (enableKernel options) declaration (← read).cancelTk?

/-- The value of an arithmetic expression of numerals, as `omega` computes it. -/
def evaluateNumerals? (e : Expr) : Option Int := first_elaborating%
  | Tactic.Omega.groundInt? e
  | e.int?

def isSameObject (a b : α) : Bool := unsafe ptrEq a b

open PersistentHashMap in
/-- A superset of the file's declarations that `after` has and `before` lacks. -/
private def getNewConstantCandidates (before after : Environment) : Array ConstantInfo := first_elaborating%
  -- Skips the subtrees that the two tries share, so that the cost does not depend on the size of the file.
  | (Id.run do
    let mut found := #[]
    let mut pending : List (Option (Node Name ConstantInfo) × Entry Name ConstantInfo (Node Name ConstantInfo)) :=
      [(some before.constants.map₂.root, .ref after.constants.map₂.root)]
    repeat
      let (old?, entry) :: rest := pending | break
      pending := rest
      match entry with
      | .null => pure ()
      | .entry _ info => found := found.push info
      | .ref new =>
        if old?.any (isSameObject · new) then continue
        match new with
        | .collision _ values _ => found := found ++ values
        | .entries entries =>
          let getOldChild? (index : Nat) : Option (Node Name ConstantInfo) := do
            let .entries oldEntries ← old? | none
            let .ref node ← oldEntries[index]? | none
            return node
          pending := (entries.mapIdx (getOldChild? ·, ·)).toList ++ rest
    return found)
  | after.constants.foldStage2 (s := #[]) fun found _ info => found.push info

/-- The declarations in `after` but not in `before`. -/
def getNewConstants (before after : Environment) : Array ConstantInfo :=
  let isOld : Name → Bool := first_elaborating%
    | before.constants.map₂.contains
    | before.constants.contains
  (getNewConstantCandidates before after).filter (!isOld ·.name)

end LspProver
