import LspProver.Dependencies
import LspProver.Rpc

/-! Proof states, and the table that stores them by id. -/
open Lean Meta Elab

namespace LspProver

/-- The elaboration context at one position: namespaces, options, section variables and declarations. -/
structure Scope where
  coreContext : Core.Context
  termContext : Term.Context
  core : Core.State
  levelNames : List Name
  deriving TypeName

structure ProofState where
  scope : Scope
  mctx : MetavarContext := {}
  root : MVarId := ⟨.anonymous⟩
  goals : List MVarId := []
  base : BaseEnvironment
  /-- The dependencies of the root goal's statement. They do not count against its proof. -/
  statement : Dependencies := {}
  /-- Section variables that would be added to the declaration's signature if the proof used them. -/
  unusedSectionVariables : Array (FVarId × Name) := #[]
  /-- The id of the hole's state from which this one was derived. -/
  origin : Option Nat := none
  /-- Only in a state that `Request.withSearchCache` has stored. -/
  instances : SynthInstanceCache := {}

def Scope.current : TermElabM Scope := do
  let core ← getThe Core.State
  -- `decide +kernel` would prove any decidable proposition without the kernel.
  let options := enableKernel (← getOptions)
  return {
    coreContext := { ← readThe Core.Context with options, cancelTk? := none, suppressElabErrors := false }
    termContext := detachTermContext (← read)
    core := {
      env := core.env.setExporting false, nextMacroScope := core.nextMacroScope
      auxDeclNGen := core.auxDeclNGen
      -- A separate prefix avoids collisions with the fresh names in the rest of the declaration.
      ngen := { namePrefix := `_hole }
      infoState := { enabled := false } }
    levelNames := (← get).levelNames }

def ProofState.empty (scope : Scope) : BaseIO ProofState :=
  return { scope, base := ← BaseEnvironment.new scope.core.env }

/-- The scope after the commands that produced `state`. -/
def Scope.ofCommandState (state : Command.State) : IO Scope := do
  let state := { state with infoState := { enabled := false } }
  let context ← getCommandContext (Parser.mkInputContext "" "<input>") state {}
  let getScope := Command.liftTermElabM (Term.withDeclName `_goal Scope.current)
  let scope ← (getScope.run context |>.run' state).toIO fun _ => .userError "Lean cannot create an elaboration context"
  return { scope with core.ngen := {}, core.auxDeclNGen := .ofPrefix `_goal }

def ProofState.ofCommandState (state : Command.State) : IO ProofState := do
  ProofState.empty (← Scope.ofCommandState state)

/-- Runs `act` in `state`, and returns any exception, including an interrupt or a resource limit. -/
def ProofState.tryRun (state : ProofState) (cancel : IO.CancelToken) (act : TermElabM α) :
    BaseIO (Except Exception α) := do
  let scope := state.scope
  let context := { scope.coreContext with
    cancelTk? := cancel, initHeartbeats := ← IO.getNumHeartbeats }
  let act := act.run' scope.termContext { levelNames := scope.levelNames }
  (act.run' (getMetaContext ()) { mctx := state.mctx } |>.run' context scope.core).toBaseIO

def describeError (error : Exception) : IO String :=
  if error.isInterrupt then pure "interrupted" else error.toMessageData.toString

def ProofState.run (state : ProofState) (cancel : IO.CancelToken) (act : TermElabM α) : IO α := do
  match ← state.tryRun cancel act with
  | .ok value => return value
  | .error error => throw (.userError (← describeError error))

/-- `state`, updated with `goals` and the current elaborator state. -/
def ProofState.capture (state : ProofState) (goals : List MVarId) : TermElabM ProofState := do
  let core := { ← getThe Core.State with messages := {}, traceState := {}, snapshotTasks := #[] }
  let scope := { state.scope with core, levelNames := (← get).levelNames }
  return { state with scope, goals, mctx := ← getMCtx }

/-- A persistent map: an update copies all of a hash table that threads share. -/
private initialize states : IO.Ref (Nat × Std.TreeMap Nat ProofState) ← IO.mkRef (0, {})

def ProofState.store (state : ProofState) : BaseIO Nat :=
  states.modifyGet fun (next, table) => (next, next + 1, table.insert next state)

def ProofState.load (id : Nat) : IO ProofState := do
  let some state := (← states.get).2[id]? | throw (.userError s!"Invalid state index {id}")
  return state

def ProofState.replace (id : Nat) (state : ProofState) : BaseIO Unit :=
  states.modify fun (next, table) => (next, table.insert id state)

/-- Deallocation is slow, so `modifyGet` returns a removed `value`, to free it outside the critical section. -/
def freeValue (value : α) : BaseIO Unit := discard (IO.mkRef value : BaseIO _)

def dropStates (predicate : Nat → ProofState → Bool) : BaseIO Unit := do
  let ids := (← states.get).2.foldl (init := #[]) fun ids id state => if predicate id state then ids.push id else ids
  freeValue (← states.modifyGet fun (next, table) => (table, next, ids.foldl (·.erase ·) table))

def Request.getState (request : Request) (key := "stateId") : IO ProofState := do
  ProofState.load (← request.get Nat key)

/-- The request's state, with an `origin`, so that `goal.release` frees the states that are derived from it. -/
def Request.getSearchState (request : Request) : IO ProofState := do
  let state ← request.getState
  return { state with origin := state.origin.getD (← request.get Nat "stateId") }

def ProofState.getFirstGoal (state : ProofState) : IO MVarId :=
  state.goals.head?.getDM (throw (.userError "The state has no goal"))

end LspProver
