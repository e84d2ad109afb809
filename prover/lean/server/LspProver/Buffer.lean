import LspProver.DeferredProofs
import LspProver.Holes
import LspProver.Settings

/-!
Editor buffers. All buffers of a process have the same imports, and a request names one by its `bufferId`. A buffer's
commands are elaborated again from the first changed one. Offsets are in bytes, in text with LF line endings.
-/
open Lean Elab

namespace LspProver

/-- A message's byte offset and first line. -/
abbrev Diagnostic := Nat × String

structure LoadedCommand where
  /-- Unique to this elaboration of the command. -/
  id : Nat
  before : Checkpoint
  stx : Syntax
  after : Checkpoint
  errors : Array Diagnostic
  holes : Array Hole
  heartbeats : Nat
  /-- A hash of the declarations visible to later proofs, up to and including this command. -/
  environmentHash : UInt64
  /-- Set if the command's proof was deferred. `errors` then omits the proof's errors. -/
  deferred : Option DeferredProof
  /-- Whether a proof was deferred or an `example` skipped. `sorryUses` is then empty. -/
  isPartial : Bool
  /-- The `sorry`s of a command that Lean warns about. -/
  sorryUses : Array SorryUse
  /-- The theorems with `let rec` whose proofs were deferred. -/
  letRecParents : Array String
  /-- The end of the text that the parser may have skipped during error recovery, including any `sorry` in it. -/
  unparsedEnd : Option Nat

/-- One version of a buffer's text. -/
structure Buffer where
  /-- The state before its first command. -/
  initialState : Command.State
  version : Nat
  input : Parser.InputContext
  steps : Array LoadedCommand

/-- The command that contains `offset`. -/
def Buffer.findCommand (buffer : Buffer) (offset : Nat) : IO LoadedCommand := do
  let some step := buffer.steps.find? (offset < ·.after.parser.pos.byteIdx)
    | throw (.userError s!"The offset {offset} is past the loaded commands")
  return step

/-- What the process holds for a buffer until `buffer.close`. -/
structure OpenBuffer where
  initialState : Command.State
  loaded : IO.Ref (Option Buffer)
  /-- The state that a feature keeps for the buffer, by the feature's name. -/
  featureStates : IO.Ref (NameMap Dynamic)

private initialize openBuffers : IO.Ref (Std.HashMap Nat OpenBuffer) ← IO.mkRef {}

/-- An option of every scope in a buffer, by which its proof states are found. -/
private def bufferIdOption : Name := `lspProver.bufferId

def Request.getOpenBuffer (request : Request) : IO OpenBuffer := do
  let id ← request.get Nat "bufferId"
  let some opened := (← openBuffers.get)[id]? | throw (.userError s!"No buffer with the id {id} is open")
  return opened

/-- Opens the request's buffer, whose first command has `state`. -/
def Request.registerBuffer (request : Request) (state : Command.State) : IO Unit := do
  let id ← request.get Nat "bufferId"
  let depth ← request.get Nat "maxEffectDepth"
  let scopes := state.scopes.map fun scope =>
    { scope with opts := ((scope.opts.setBool skipEffects true).set maxEffectDepth depth).set bufferIdOption id }
  let opened := { initialState := { state with scopes }, loaded := ← IO.mkRef none, featureStates := ← IO.mkRef {} }
  openBuffers.modify (·.insert id opened)

/-- Runs `act` on the request's buffer, unless the request's `version` is outdated. -/
def withBuffer (act : Request → Buffer → IO Json) (request : Request) : IO Json := do
  let some buffer := (← (← request.getOpenBuffer).loaded.get).filter (·.version == (← request.get Nat "version"))
    | return errorReply "cancelled" "The buffer has changed"
  act request buffer

def getInitialCheckpoint (state : Command.State) (input : Parser.InputContext) : IO Checkpoint :=
  return { parser := (← Parser.parseHeader input).2.1, state }

def getDiagnostics (input : Parser.InputContext) (log : MessageLog) (severity : MessageSeverity) :
    IO (Array Diagnostic) :=
  (log.toArray.filter (·.severity == severity)).mapM fun message =>
    return ((getMessageSpan input message).1, ((← message.data.toString).splitOn "\n").headD "")

/-- Hashes a command's syntax tree, excluding the parts that later proofs cannot see. Indentation affects the tree. -/
private partial def hashCommand (seed : UInt64) : Syntax → UInt64
  | .atom _ value => mixHash seed (hash value)
  | .ident _ _ name _ => mixHash seed (hash name)
  | stx@(.node _ kind args) =>
    if kind == ``Parser.Command.example then seed
    else
      let args := if isTheoremNode stx then args.pop else args
      args.foldl hashCommand (mixHash seed (mixHash (hash kind) (hash args.size)))
  | .missing => seed

/-- The `sorry`s that Lean warns about in a command that has no hole, and so was elaborated without info trees. -/
def findWarnedSorryUses (before : Checkpoint) (input : Parser.InputContext) (parsed : ParsedCommand)
    (command : ElaboratedCommand) (cancel : IO.CancelToken) : IO (Array SorryUse) := do
  unless command.hasSorryWarning do return #[]
  let command ← if (parsed.stx.find? isExample).isSome then before.elaborate input parsed (info := true) cancel
    else pure command
  return (← findSorryUses before input parsed.stx command cancel).getD #[]

private def elaborateStep (input : Parser.InputContext) (before : Checkpoint) (parsed : ParsedCommand)
    (environmentHash : UInt64) (defersProofs : Bool) (qualifiers : Qualifiers) (cancel : IO.CancelToken) :
    IO LoadedCommand := do
  let sorries := findHoleSyntax parsed.stx
  let (command, deferred) ← if defersProofs && sorries.isEmpty then before.deferProof input parsed qualifiers cancel
    else (·, none) <$> before.elaborate input parsed (info := !sorries.isEmpty) cancel
  let errors ← getDiagnostics input command.messages .error
  let uses ← if sorries.isEmpty then some <$> findWarnedSorryUses before input parsed command cancel
    else findSorryUses before input parsed.stx command cancel
  let holes ← if sorries.isEmpty then pure #[] else findHoles parsed.stx command uses cancel
  if ← cancel.isSet then throw (.userError "interrupted")
  let next := hashCommand environmentHash parsed.stx
  let isUnfinished := !(sorries.isEmpty && errors.isEmpty)
  let unparsedEnd :=
    if !parsed.messages.hasErrors && !before.parser.recovering then none
    else if parsed.parser.recovering || parsed.stx.hasMissing then some parsed.parser.pos.byteIdx
    else some (parsed.stx.getPos?.getD parsed.parser.pos).byteIdx
  return {
    before, stx := parsed.stx, after := command.after, errors, holes, heartbeats := command.heartbeats
    letRecParents := if deferred.isSome then getLetRecParents parsed.stx else #[]
    isPartial := deferred.isSome || (defersProofs && sorries.isEmpty && isExample parsed.stx)
    sorryUses := if command.hasSorryWarning then uses.getD #[] else #[]
    deferred, unparsedEnd, id := ← IO.monoNanosNow
    environmentHash := if next == environmentHash then next else mixHash next (hash isUnfinished) }

/-- The end of a text counts as one more byte, since the parser reads it too. -/
def getCommonPrefixLength (a b : ByteArray) : Nat := Id.run do
  let mut length := 0
  while length < min a.size b.size && a[length]! == b[length]! do length := length + 1
  return if length == a.size && length == b.size then length + 1 else length

private def getCommonSuffixLength (a b : ByteArray) : Nat := Id.run do
  let mut length := 0
  while length < min a.size b.size && a[a.size - 1 - length]! == b[b.size - 1 - length]! do length := length + 1
  return length

/-- `old[index]`, if its command is unchanged. The first `prefixLength` bytes of the old and new text are equal. -/
private def reuseStep? (old : Array LoadedCommand) (index prefixLength : Nat) (qualifiers : Qualifiers)
    (parse : Unit → ParsedCommand) : Option LoadedCommand := do
  let step ← old[index]?
  guard (!qualifiers.containsAny step.letRecParents)
  -- The parser can look as far ahead as the end of the next command's first token.
  if old[index + 2]?.any (·.after.parser.pos.byteIdx < prefixLength) then return step
  let parsed := parse ()
  guard (step.stx.getTailPos?.any (·.byteIdx ≤ prefixLength) && parsed.stx.structEq step.stx &&
    step.errors.isEmpty && !parsed.messages.hasErrors)
  return { step with after := { step.after with parser := parsed.parser } }

private def parseHeader (request : Request) : IO Json := do
  let (stx, _, _) ← Parser.parseHeader (Parser.mkInputContext (← request.get String "text") "<input>")
  return json% { header: $(HeaderSyntax.toModuleHeader stx) }

/-- Imports the header, which a process can do only once. -/
private def openBuffer (request : Request) : IO Json := do
  try
    let state ← importHeader (← request.get ModuleHeader "header") (← request.get ModuleSetup "setup")
    setCommandState state
    request.registerBuffer state
    let modules := state.env.header.moduleNames
    let files := (modules.zip (← findBuildArtifacts modules)).filterMap fun (module, file?) =>
      file?.map fun file => (toString module, toJson file)
    let packages := modules.mapIdx fun index module =>
      (toString module, toJson (getModulePackage? state.env index))
    return json% { files: $(Json.mkObj files.toList), packages: $(Json.mkObj packages.toList) }
  catch error => return errorReply "import" (toString error)

/-- Frees the buffer and its proof states. -/
private def closeBuffer (request : Request) : IO Json := do
  let id ← request.get Nat "bufferId"
  freeValue (← openBuffers.modifyGet fun all => (all[id]?, all.erase id))
  dropStates fun _ state => state.scope.coreContext.options.get? bufferIdOption == some id
  return json% {}

private def LoadedCommand.toReport? (step : LoadedCommand) (environmentHash : UInt64) : Option Json :=
  if step.holes.isEmpty && step.unparsedEnd.isNone then none else some <| json% {
    holes: $(step.holes.map (·.json)), error: $(step.errors[0]?.map (·.2)),
    environmentHash: $(toString environmentHash), unparsedEnd: $(step.unparsedEnd),
    start: $(step.before.parser.pos.byteIdx), "end": $(step.after.parser.pos.byteIdx) }

/--
Elaborates the commands that start before `until` and end by `maxEnd`. Each partial response has the holes of the
finished `commands`, and the end offset of the `next` one. With `defersProofs`, complete proofs are deferred unless they
were just edited. Loads of one buffer must not run concurrently. A cancelled load keeps the commands that it finished.
-/
private def loadBuffer (request : Request) : IO Json := do
  let input ← request.getInput
  let text := input.fileMap.source
  let version ← request.get Nat "version"
  let stop ← request.get Nat "until"
  let maxEnd ← request.get? Nat "maxEnd"
  let defersProofs ← request.getFlag "defersProofs"
  let qualifiers := Qualifiers.of text
  let { initialState, loaded := bufferRef, .. } ← request.getOpenBuffer
  let previous ← bufferRef.get
  let previousText := (previous.map (·.input.fileMap.source)).getD text
  let prefixLength := getCommonPrefixLength previousText.toUTF8 text.toUTF8
  let suffixStart := text.utf8ByteSize - getCommonSuffixLength previousText.toUTF8 text.toUTF8
  let old := (previous.map (·.steps)).getD #[]
  let mut before ← getInitialCheckpoint initialState input
  -- In a `module`, Lean then compiles a definition only if something runs it.
  if defersProofs then before := before.modifyOptions (·.setBool `compiler.postponeCompile true)
  let mut steps : Array LoadedCommand := #[]
  let mut reports : Array Json := #[]
  let getHash (steps : Array LoadedCommand) : UInt64 := (steps.back?.map (·.environmentHash)).getD 0
  let isComplete (steps : Array LoadedCommand) : Bool := steps.back?.any (Parser.isTerminalCommand ·.stx)
  while !isComplete steps do
    let some step := reuseStep? old steps.size prefixLength qualifiers (fun _ => before.parse input) | break
    reports := reports ++ (step.toReport? (getHash steps)).toArray
    steps := steps.push { step with before }
    before := step.after
  bufferRef.set (some { initialState, version, input, steps })
  let stale := Std.HashSet.ofArray <| (old.extract steps.size old.size).flatMap (·.holes.flatMap (·.states))
  unless stale.isEmpty do dropStates fun _ state => state.origin.any stale.contains
  let publish (steps : Array LoadedCommand) (reports : Array Json) (nextEnd : Option Nat) : IO Unit := do
    -- A check may start as soon as a hole is reported, so the buffer is stored first.
    bufferRef.set (some { initialState, version, input, steps })
    request.emit (json% { commands: $reports, next: $nextEnd })
  let visit (loaded : Array LoadedCommand × Array Json) (before : Checkpoint) (parsed : ParsedCommand) :
      IO ((Array LoadedCommand × Array Json) × Option Checkpoint) := do
    let (start, commandEnd) := (before.parser.pos.byteIdx, parsed.parser.pos.byteIdx)
    if start ≥ stop || maxEnd.any (· < commandEnd) then return (loaded, none)
    publish loaded.1 loaded.2 (some commandEnd)
    let isEdited : Bool := prefixLength < commandEnd && start ≤ max prefixLength suffixStart
    let step ←
      elaborateStep input before parsed (getHash loaded.1) (defersProofs && !isEdited) qualifiers request.cancel
    return ((loaded.1.push step, (step.toReport? (getHash loaded.1)).toArray), some step.after)
  let loaded ← if isComplete steps then pure (steps, reports) else foldCommands input before (steps, reports) visit
  publish loaded.1 loaded.2 none
  let last := (loaded.1.back?.map (·.after)).getD before
  return json% { "end": $(last.parser.pos.byteIdx) }

/-- Elaborates deferred proofs in order, and starts none after `timeoutMilliseconds`. -/
private def elaborateDeferredProofs (request : Request) : IO Json := do
  let deadline := (← IO.monoMsNow) + (← request.get Nat "timeoutMilliseconds")
  let buffer? ← (← request.getOpenBuffer).loaded.get
  for deferred in (buffer?.map (·.steps.filterMap (·.deferred))).getD #[] do
    if (← deferred.cache.get).isSome then continue
    discard (deferred.force request.cancel)
    if (← IO.monoMsNow) ≥ deadline then return json% { done: false }
  return json% { done: true }

def Buffer.commands : Commands :=
  [("buffer.header", parseHeader), ("buffer.open", openBuffer), ("buffer.load", loadBuffer),
   ("buffer.close", closeBuffer), ("buffer.elaborateDeferred", elaborateDeferredProofs)]

end LspProver
