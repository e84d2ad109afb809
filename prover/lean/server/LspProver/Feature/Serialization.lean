import LspProver.Feature.Environment

/-!
Pantograph's `goal.save`, `goal.load`, `env.save` and `env.load`. A file is a header line and a payload. Lean maps a
binary payload into memory unchecked, so the header is validated first. It detects damage, and is no authentication.
-/
open Lean Meta Elab

namespace LspProver.Feature.Serialization

private def toolchainId := s!"{versionString}-{githash}-{System.Platform.numBits}"

private def writePayload (request : Request) (kind : String) (payload : ByteArray) : IO Json := do
  let header := s!"lsp-prover {kind}-1 {toolchainId} {payload.hash}\n"
  IO.FS.writeBinFile (← request.get String "path") (header.toUTF8 ++ payload)
  return json% {}

private def readPayload (request : Request) (kind : String) : IO ByteArray := do
  let path ← request.get String "path"
  let fail (reason : String) : IO ByteArray := throw (.userError s!"{path} {reason}")
  unless (← System.FilePath.metadata path).type == .file do return ← fail "is not a regular file"
  let start ← (← IO.FS.Handle.mk path .read).read 256
  let headerSize := (start.findIdx? (· == 10)).getD 0
  let header := (String.fromUTF8? (start.extract 0 headerSize)).getD ""
  let ["lsp-prover", format, toolchain, checksum] := header.splitOn " " | fail "was not saved by lsp-prover"
  if format != s!"{kind}-1" then return ← fail s!"has the format {format}, and {kind}-1 is expected"
  if toolchain != toolchainId then return ← fail s!"was saved with Lean {toolchain}, and this is {toolchainId}"
  let bytes ← IO.FS.readBinFile path
  let payload := bytes.extract (headerSize + 1) bytes.size
  if toString payload.hash != checksum then fail "is damaged: its checksum does not match" else return payload

private def withTemporaryPath (act : System.FilePath → IO α) : IO α := do
  let directory ← IO.FS.createTempDir
  -- Windows cannot delete a file that is mapped into memory.
  try act (directory / "payload") finally discard (IO.FS.removeDirAll directory).toBaseIO

private def hashConstant (info : ConstantInfo) : UInt64 :=
  mixHash (hash (info.name, info.type)) (if let .defnInfo info := info then hash info.value else 0)

private structure SavedState where
  mctx : MetavarContext
  root : MVarId
  goals : List MVarId
  nameGenerator : NameGenerator
  nextMacroScope : MacroScope
  levelNames : List Name
  fragments : List (MVarId × Fragment)
  forbidden : NameSet
  statement : Dependencies
  /-- The constants that `mctx` uses, dependencies first, with their hashes and, unless imported, their declarations. -/
  constants : Array (Name × UInt64 × Option ConstantInfo)

private partial def collectConstant (env : Environment) (name : Name) :
    StateM (NameSet × Array (Name × UInt64 × Option ConstantInfo)) Unit := do
  if (← get).1.contains name then return
  modify (·.map (·.insert name) id)
  let some info := env.find? name | return
  let own := if env.isImportedConst name then none else some info
  if own.isSome then info.getUsedConstantsAsSet.toList.forM (collectConstant env)
  modify (·.map id (·.push (name, hashConstant info, own)))

private def saveState (request : Request) : IO Json := do
  let { scope, mctx, root, goals, base, statement, .. } ← request.getState
    (if (← request.get? Nat "stateId").isSome then "stateId" else "id")
  let terms := mctx.eAssignment.toList.map (·.2) ++ mctx.decls.toList.flatMap fun (_, decl) =>
    decl.type :: decl.lctx.decls.toList.reduceOption.flatMap fun var => var.type :: (var.value? true).toList
  let names := terms.flatMap (·.getUsedConstants.toList)
  let saved : SavedState := {
    mctx, root, goals, statement, nameGenerator := scope.core.ngen, nextMacroScope := scope.core.nextMacroScope
    levelNames := scope.levelNames, fragments := fragments.getState scope.core.env, forbidden := base.forbidden
    constants := (names.forM (collectConstant scope.core.env) |>.run ({}, #[])).2.2 }
  writePayload request "goal" <| ← withTemporaryPath fun path => do
    saveModuleData path `_goal (unsafe unsafeCast saved)
    IO.FS.readBinFile path

private def loadState (request : Request) : IO Json := do
  let payload ← readPayload request "goal"
  -- The mapped file is a private copy, because the state outlives any change to the user's file.
  let (data, _) ← withTemporaryPath fun path => IO.FS.writeBinFile path payload *> readModuleData path
  let saved : SavedState ← unsafe (pure (unsafeCast data) : IO SavedState)
  let initial ← getInitialProofState
  let env ← initial.run request.cancel do
    for (name, expectedHash, own) in saved.constants do
      match (← getEnv).find? name, own with
      | some info, _ =>
        if hashConstant info != expectedHash then throwError "`{name}` has changed since the goal was saved"
      | none, some (.thmInfo info) => addDecl (.thmDecl info)
      | none, some (.defnInfo info) => addDecl (.defnDecl info) *> enableRealizationsForConst name
      | none, _ => throwError "The saved goal uses `{name}`. Import or define it first, or call `env.load`"
    getEnv
  let core := { initial.scope.core with
    env := fragments.setState env saved.fragments, ngen := saved.nameGenerator, nextMacroScope := saved.nextMacroScope }
  let state : ProofState := {
    scope := { initial.scope with core, levelNames := saved.levelNames }
    base := ← BaseEnvironment.new env saved.forbidden
    mctx := saved.mctx, root := saved.root, goals := saved.goals, statement := saved.statement }
  -- Pantograph's field is `id`, which the id of an asynchronous request replaces.
  let stateId ← state.store
  return json% { stateId: $stateId, id: $stateId }

/-- The request that imports the same modules as `state`. -/
private def createHeaderRequest (state : Command.State) : Json :=
  let header := String.join ("prelude" :: state.env.header.imports.toList.map (s!"\nimport {·.module}"))
  json% { file: $header, readHeader: true, inheritEnv: true }

private def hashEnvironment : IO String :=
  return toString ((← getCommandState).env.constants.foldStage2 (fun sum _ info => sum + hashConstant info) 0)

/-- Stores the requests that built the environment: its constants alone lack notation, instances and attributes. -/
private def saveEnvironment (request : Request) : IO Json := do
  let { initialState, requests } ← Frontend.getHistory
  let hasHeader := requests.any (·.getObjValD "readHeader" == true)
  let requests := if hasHeader then requests else #[createHeaderRequest initialState] ++ requests
  writePayload request "environment" (json% { requests: $requests, hash: $(← hashEnvironment) }).compress.toUTF8

private def loadEnvironment (request : Request) : IO Json := do
  let args ← IO.ofExcept (Json.parse ((String.fromUTF8? (← readPayload request "environment")).getD ""))
  let saved := { request with args }
  let previous ← getCommandState
  let initialState := (← Frontend.getHistory).initialState
  try
    for args in ← saved.get (Array Json) "requests" do
      if args == createHeaderRequest initialState then setCommandState initialState
      else if (args.getObjVal? "file").isOk then discard (Frontend.processFile { request with args })
      else discard (Environment.addDeclaration { request with args })
    if (← hashEnvironment) != (← saved.get String "hash") then
      throw (.userError "The saved declarations no longer elaborate to the same constants: an import or option differs")
  catch error => setCommandState previous *> throw error
  return json% {}

def commands : Commands := [
  ("goal.save", saveState), ("goal.load", loadState), ("env.save", saveEnvironment), ("env.load", loadEnvironment)]

end LspProver.Feature.Serialization
