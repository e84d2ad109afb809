import LspProver.State

/-! The options and the command state that Pantograph's commands share. -/
open Lean Elab

namespace LspProver

structure Settings where
  automaticMode : Bool := true
  printDependentMVars : Bool := false
  /-- The timeout of one tactic in milliseconds; 0 disables it. -/
  timeout : Nat := 0
  deriving Inhabited

initialize settings : IO.Ref Settings ← IO.mkRef {}

private initialize commandStateRef : IO.Ref (Option Command.State) ← IO.mkRef none

def getCommandState : IO Command.State := do
  let some state ← commandStateRef.get | throw (.userError "No environment is loaded")
  return state

def setCommandState (state : Command.State) : IO Unit := commandStateRef.set state

def getInitialProofState : IO ProofState := do ProofState.ofCommandState (← getCommandState)

private def setOptions (request : Request) : IO Json := do
  let old ← settings.get
  settings.set {
    automaticMode := (← request.get? Bool "automaticMode").getD old.automaticMode
    printDependentMVars := (← request.get? Bool "printDependentMVars").getD old.printDependentMVars
    timeout := (← request.get? Nat "timeout").getD old.timeout }
  return json% {}

def Settings.commands : Commands := [("options.set", setOptions)]

end LspProver
