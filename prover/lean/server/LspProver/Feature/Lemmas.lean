import LspProver.Buffer
import LspProver.Rules

/-! The lemmas available as premises, with the symbols by which they are ranked. -/
open Lean Meta

namespace LspProver.Feature.Lemmas

/-- The part of `isPremise` that no later command can change. -/
private def isStatedRule (env : Environment) (info : ConstantInfo) : Bool :=
  let name := privateToUserName info.name
  let generated := match name with
    | .str (.str _ "brecOn") _ => true
    | .str _ last => ["sizeOf_spec", "injEq", "inj", "eq_def", "congr_simp", "brecOn", "ctorIdx"].contains last
    | _ => true
  let isRule := match info with
    | .ctorInfo ctor =>
      !ctor.induct.components.contains `below && (env.find? ctor.induct).any (·.type.getForallBody.isProp)
    | _ => wasOriginallyTheorem env info.name
  isRule && !generated && !name.isInternalDetail && !isReservedName env info.name

private def isExcludedByAttribute (env : Environment) (name : Name) : Bool :=
  isInstanceCore env name || Linter.isDeprecated env name

private def isPremise (env : Environment) (info : ConstantInfo) : Bool :=
  isStatedRule env info && !isExcludedByAttribute env info.name

/-- A lemma's name, then the symbols of its left side or conclusion, its right side, and its premises. -/
private def describeLemma (env : Environment) (info : ConstantInfo) : Json := Id.run do
  let mut premises := #[]
  let mut type := info.type
  while type.isForall do
    -- A premise is an explicit argument that the rest of the type does not depend on.
    if type.bindingInfo!.isExplicit && !type.bindingBody!.hasLooseBVar 0 then
      premises := premises.push type.bindingDomain!
    type := type.bindingBody!
  let (left, right) := match type.iff? <|> type.eq?.map (·.2) with
    | some (left, right) => (#[left], #[right])
    | none => (#[type], #[])
  return .arr (#[toJson (toString info.name)] ++ #[left, right, premises].map (toJson <| collectSymbols env ·))

private def getModules (_ : Request) : IO Json := do
  let header := (← getCommandState).env.header
  let modules := header.moduleNames
  let described := (modules.zip (header.moduleData.zip (← findBuildArtifacts modules))).map fun (module, data, path) =>
    json% { name: $(toString module), path: $(path.map toString), size: $(data.constNames.size) }
  return json% { modules: $described }

/-- Sends one partial response with the lemmas and the source file of each index in `modules`. -/
private def getImportedLemmas (request : Request) : IO Json := do
  let env := (← getCommandState).env
  let toolchainSources := (← findOLean `Init).parent.map (· / ".." / ".." / "src" / "lean")
  let sourcePath : SearchPath :=
    (((← IO.getEnv "LEAN_SRC_PATH").map System.SearchPath.parse).getD []) ++ toolchainSources.toList
  for index in ← request.get (Array Nat) "modules" do
    if ← request.cancel.isSet then break
    let lemmas := env.header.moduleData[index]!.constants.filter fun info =>
      isPremise env info && (!isPrivateName info.name || env.header.modules[index]!.importAll)
    let name := env.header.modules[index]!.module
    let source? ← (sourcePath.map (modToFilePath · name "lean")).findM? (·.pathExists)
    request.emit (json% { module: $index, lemmas: $(lemmas.map (describeLemma env)), source: $(source?.map toString) })
  return json% {}

/-- What one elaboration of a declaration determines. It is valid while the environment has the same `info` object. -/
private structure FileLemma where
  info : ConstantInfo
  isStatedRule : Bool
  line : Nat
  description : Thunk Json
  /-- See `BaseEnvironment.findUnproved`. -/
  unproved? : Option NameSet := none

private structure LemmaCache where
  lemmas : IO.Ref (NameMap FileLemma)
  deriving TypeName

/-- The buffer's cache, or a temporary one for a state that has no buffer or forbids declarations. -/
private def getLemmaCache (request : Request) (state : ProofState) : IO LemmaCache := do
  let fresh : LemmaCache := { lemmas := ← IO.mkRef {} }
  let (.ok opened, true) := (← request.getOpenBuffer.toBaseIO, state.base.forbidden.isEmpty) | return fresh
  opened.featureStates.modifyGet fun states =>
    let cache := ((states.find? ``LemmaCache).bind (·.get? LemmaCache)).getD fresh
    (cache, states.insert ``LemmaCache (.mk cache))

/-- The last `maxCount` lemmas of the current file that are visible in the state, in source order. -/
private def getFileLemmas (request : Request) : IO Json := do
  let state ← request.getState
  let maxCount ← request.get Nat "maxCount"
  let { lemmas := cache } ← getLemmaCache request state
  let store (entry : FileLemma) : BaseIO FileLemma :=
    cache.modifyGet fun all => (entry, all.insert entry.info.name entry)
  state.run request.cancel do
    let env ← getEnv
    let mut all : Array FileLemma := #[]
    for (name, info) in env.constants.map₂ do
      Core.checkInterrupted
      let entry ← (((← cache.get).find? name).filter (isSameObject ·.info info)).getDM do
        unless isStatedRule env info do
          return ← store { info, isStatedRule := false, line := 0, description := .pure .null }
        let line := ((← findDeclarationRanges? name).map (·.range.pos.line)).getD 0
        store { info, isStatedRule := true, line, description := .mk fun _ => describeLemma env info }
      if entry.isStatedRule && !isExcludedByAttribute env name then all := all.push entry
    let lemmas := (all.qsort (·.line < ·.line)).drop (all.size - maxCount)
    let unproved ← lemmas.filterM fun entry => do
      Core.checkInterrupted
      let names ← entry.unproved?.getDM (state.base.findUnproved entry.info.name)
      if entry.unproved?.isNone then discard (store { entry with unproved? := some names })
      return (← state.base.resolveDeferred names).toList.any (!state.statement.unproved.contains ·)
    return json% { lemmas: $(lemmas.map (·.description.get)), unproved: $(unproved.map (toString ·.info.name)) }

/-- Each of `names` that the goal can refer to, with its shortest spelling. -/
private def getSpellings (request : Request) (_ : MVarId) : MetaM Json := do
  let spellings ← (← request.get (Array String) "names").filterMapM fun text => do
    let name := parseName text
    unless (← getEnv).contains name do return none
    return (← getShortestName? name).map (text, ·)
  return json% { spellings: $spellings }

/-- The number of imported constants outside the modules `Lean.*`, most of which `exact?` does not index. -/
private def countConstants (_ : Request) : IO Json := do
  let header := (← getCommandState).env.header
  let counts := (header.modules.zip header.moduleData).map fun (module, data) =>
    if module.module.getRoot == `Lean then 0 else data.constNames.size
  return json% { count: $(counts.sum) }

/-- Builds the index of `exact?`, which a timeout must not interrupt. -/
private def buildExactIndex (request : Request) : IO Json := do
  (← getInitialProofState).run request.cancel <| withTheReader Core.Context ({ · with maxHeartbeats := 0 }) do
    discard (LibrarySearch.libSearchFindDecls (mkConst ``True))
  return json% {}

def commands : Commands :=
  [("env.modules", getModules), ("env.lemmas", getImportedLemmas), ("goal.lemmas", getFileLemmas),
   ("env.countConstants", countConstants), ("env.buildExactIndex", buildExactIndex),
   ("goal.spellings", withFirstGoal getSpellings)]

end LspProver.Feature.Lemmas
