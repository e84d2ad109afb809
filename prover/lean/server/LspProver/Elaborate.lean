import LspProver.Effects
import LspProver.State
import LspProver.Syntax

/-! Importing a header, and elaborating text one command at a time. -/
open Lean Elab

namespace LspProver

/-- The state before the first command of a file, whose imports are `env`. -/
def mkInitialState (env : Environment) (setup : ModuleSetup) : IO Command.State := do
  let options ← Language.Lean.reparseOptions setup.options.toOptions
  -- With proofs elaborated in order, a command's errors and holes are known when it returns.
  return Command.mkState env {} (options.setBool `Elab.async false)

def importHeader (header : ModuleHeader) (setup : ModuleSetup) : IO Command.State := do
  unsafe enableInitializersExecution
  setup.dynlibs.forM loadDynlib
  mkInitialState (← importEnvironment header setup) setup

/--
For each module, a file that changes with each of its builds. With Lake's artifact cache, the project may contain no
`.olean`. The search path is read once for each root name, since Mathlib has thousands of modules.
-/
def findBuildArtifacts (modules : Array Name) : IO (Array (Option System.FilePath)) := do
  let searchPath ← searchPathRef.get
  let findArtifact (module : Name) (extension : String) :
      StateT (Std.HashMap (Name × String) (Option System.FilePath)) IO (Option System.FilePath) := do
    let key := (module.getRoot, extension)
    unless (← get).contains key do
      let directory? := (← searchPath.findWithExt extension module.getRoot).bind (·.parent)
      modify (·.insert key directory?)
    let some directory := (← get).getD key none | return none
    let file := modToFilePath directory module extension
    return if ← file.pathExists then some file else none
  (modules.mapM fun module => ["olean", "trace"].findSomeM? (findArtifact module)).run' {}

/-- The parser and elaborator state between two commands. -/
structure Checkpoint where
  parser : Parser.ModuleParserState
  state : Command.State

def Checkpoint.modifyOptions (checkpoint : Checkpoint) (update : Options → Options) : Checkpoint :=
  { checkpoint with state.scopes := checkpoint.state.scopes.map fun scope => { scope with opts := update scope.opts } }

structure ParsedCommand where
  stx : Syntax
  parser : Parser.ModuleParserState
  messages : MessageLog

def Checkpoint.parse (before : Checkpoint) (input : Parser.InputContext) : ParsedCommand :=
  let scope := before.state.scopes.head!
  let context := {
    env := before.state.env, options := scope.opts
    currNamespace := scope.currNamespace, openDecls := scope.openDecls }
  let (stx, parser, messages) := Parser.parseCommand input context before.parser {}
  { stx, parser, messages }

/--
The elaboration loop. It parses each command from `start` on. `visit` elaborates the command, and returns the new
accumulator with the checkpoint to continue from, or `none` to stop. The terminal command is the last to be visited.
-/
def foldCommands {m : Type → Type} {σ : Type} [Monad m] (input : Parser.InputContext) (start : Checkpoint) (initial : σ)
    (visit : σ → Checkpoint → ParsedCommand → m (σ × Option Checkpoint)) : m σ := do
  let mut accumulator := initial
  let mut before := start
  repeat
    let parsed := before.parse input
    let (next, after?) ← visit accumulator before parsed
    accumulator := next
    let some after := after? | break
    if Parser.isTerminalCommand parsed.stx then break
    before := after
  return accumulator

structure ElaboratedCommand where
  after : Checkpoint
  messages : MessageLog
  trees : Array InfoTree
  heartbeats : Nat

/-- If `info` is false, Lean builds no info trees, which disables most linters. -/
def Checkpoint.elaborate (before : Checkpoint) (input : Parser.InputContext) (parsed : ParsedCommand)
    (info : Bool) (cancel : IO.CancelToken) : IO ElaboratedCommand := do
  let state ← IO.mkRef { before.state with infoState := { enabled := info } }
  let context := { ← getCommandContext input before.state before.parser with cancelTk? := cancel }
  let initialHeartbeats ← IO.getNumHeartbeats
  let stx ← if before.state.scopes.head!.opts.getBool skipEffects then wrapEffectfulCommands before.state.env parsed.stx
    else pure parsed.stx
  discard (withLogging (Command.elabCommandTopLevel stx) context state).toBaseIO
  if ← cancel.isSet then throw (.userError "interrupted")
  let state ← state.get
  return {
    after := {
      parser := parsed.parser
      state := { state with messages := {}, infoState := {}, traceState := {}, snapshotTasks := #[] } }
    -- A file may switch `Elab.async` back on.
    messages := (getAsyncMessages state).foldl (· ++ ·) (parsed.messages ++ state.messages)
    trees := getInfoTrees state
    heartbeats := (← IO.getNumHeartbeats) - initialHeartbeats }

end LspProver
