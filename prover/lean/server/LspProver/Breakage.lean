import LspProver.Buffer
import LspProver.Edit

/-! `buffer.findBreakage`: the first command that gets a new error from edits above it. No proof is deferred. -/
open Lean Elab

namespace LspProver

private def describeCommand (stx : Syntax) : String :=
  if stx.isOfKind ``Lean.guardMsgsCmd then "#guard_msgs"
  else if let some id := findDeclarationId? stx then toString id[0].getId
  else ((stx.find? fun part => part.isAtom && !part.getAtomVal.contains "-").map (·.getAtomVal)).getD "the command"

/--
Elaborates `originalInput` with `edits` from `start` on, and sends one partial response per command. The original text
is elaborated only up to a command that has an error in the edited text. With `skipsFailing`, a command that had an
error cannot break.
-/
def findBreakageFrom (request : Request) (originalInput : Parser.InputContext) (start : Checkpoint) (edits : Array Edit)
    (skipsFailing : Bool) : IO Json := do
  let editedInput := applyEdits edits originalInput
  let elaborate (input : Parser.InputContext) (before : Checkpoint) (parsed : ParsedCommand) :
      IO (Checkpoint × List String) := do
    let command ← before.elaborate input parsed (info := false) request.cancel
    request.emit (json% {})
    return (command.after, (← getDiagnostics input command.messages .error).toList.map (·.2))
  let reply ← IO.mkRef (json% {})
  -- The accumulator is a checkpoint in the original text, and the number of commands by which it lags.
  let visit (lagging : Checkpoint × Nat) (before : Checkpoint) (parsed : ParsedCommand) :
      IO ((Checkpoint × Nat) × Option Checkpoint) := do
    let (after, errors) ← elaborate editedInput before parsed
    if errors.isEmpty then return ((lagging.1, lagging.2 + 1), some after)
    let mut original := lagging.1
    for _ in [0:lagging.2] do original := (← elaborate originalInput original (original.parse originalInput)).1
    let originalParsed := original.parse originalInput
    let (originalAfter, oldErrors) ← elaborate originalInput original originalParsed
    let newErrors := if skipsFailing && !oldErrors.isEmpty then [] else oldErrors.foldl (·.erase ·) errors
    let error :: _ := newErrors | return ((originalAfter, 0), some after)
    let line := (originalInput.fileMap.toPosition (originalParsed.stx.getPos?.getD 0)).line
    reply.set (json% { command: $(describeCommand originalParsed.stx), line: $line, message: $error })
    return (lagging, none)
  discard (foldCommands editedInput start (start, 0) visit)
  reply.get

/-- Starts at the command that contains the offset `from`, or after the header if `from` is 0. -/
private def findBreakage (request : Request) (buffer : Buffer) : IO Json := do
  let offset ← request.get Nat "from"
  let start ← if offset == 0 then getInitialCheckpoint buffer.initialState buffer.input
    else (·.before) <$> buffer.findCommand offset
  let edits := (← request.get (Array Edit) "edits").filter (start.parser.pos.byteIdx ≤ ·.start)
  findBreakageFrom request buffer.input start edits (skipsFailing := false)

def Breakage.commands : Commands := [("buffer.findBreakage", withBuffer findBreakage)]

end LspProver
