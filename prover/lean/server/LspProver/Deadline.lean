import Lean

/-! Timeouts. A watchdog thread cancels expired tokens, and runs only while a deadline is registered. -/

namespace LspProver

private structure Deadline where
  expiryTime : Nat
  parent : IO.CancelToken
  token : IO.CancelToken

private structure Watchdog where
  isRunning : Bool := false
  nextId : Nat := 0
  deadlines : Std.HashMap Nat Deadline := {}
  deriving Inhabited

private initialize watchdog : IO.Ref Watchdog ← IO.mkRef {}

private def runWatchdog : IO Unit := do
  let mut lastSeenId := 0
  repeat
    IO.sleep 3
    let now ← IO.monoMsNow
    let current ← watchdog.get
    for (_, deadline) in current.deadlines do
      if deadline.expiryTime ≤ now || (← deadline.parent.isSet) then deadline.token.set
    let isIdle ← watchdog.modifyGet fun state =>
      let isIdle := state.deadlines.isEmpty && state.nextId == lastSeenId
      (isIdle, { state with isRunning := !isIdle })
    if isIdle then break
    lastSeenId := current.nextId

/-- Runs `act` with a token that is set after `timeoutMilliseconds` (0: never), or when `parent` is set. -/
def withDeadline (parent : IO.CancelToken) (timeoutMilliseconds : Nat) (act : IO.CancelToken → IO α) : IO α := do
  if timeoutMilliseconds == 0 then return ← act parent
  let token ← IO.CancelToken.new
  let deadline := { expiryTime := (← IO.monoMsNow) + timeoutMilliseconds, parent, token }
  let (id, isRunning) ← watchdog.modifyGet fun state =>
    ((state.nextId, state.isRunning),
      { isRunning := true, nextId := state.nextId + 1, deadlines := state.deadlines.insert state.nextId deadline })
  unless isRunning do discard <| IO.asTask runWatchdog .dedicated
  try act token finally watchdog.modify fun state => { state with deadlines := state.deadlines.erase id }

end LspProver
