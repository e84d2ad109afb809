import LspProver.Buffer

/-! `buffer.audit`: every `sorry` for a proof that Lean warns about, also in the proofs that a load deferred. -/
open Lean

namespace LspProver

private def auditStep (input : Parser.InputContext) (step : LoadedCommand) (cancel : IO.CancelToken) :
    IO (Array SorryUse) := do
  unless step.isPartial do return step.sorryUses
  let parsed : ParsedCommand := { stx := step.stx, parser := step.after.parser, messages := {} }
  findWarnedSorryUses step.before input parsed (← step.before.elaborate input parsed (info := false) cancel) cancel

/-- Runs on `threadCount` threads, and sends one partial response per command. -/
private def auditBuffer (request : Request) (buffer : Buffer) : IO Json := do
  let nextIndex ← IO.mkRef 0
  let auditRemaining : IO Unit := do
    repeat
      let some step := buffer.steps[← nextIndex.modifyGet fun index => (index, index + 1)]? | break
      let (_, uses) ← IO.FS.withIsolatedStreams (auditStep buffer.input step request.cancel)
      request.emit (json% { sorries: $(uses.filter (·.isProof)) })
  let tasks ← (List.range (← request.get Nat "threadCount")).mapM fun _ => IO.asTask auditRemaining .dedicated
  tasks.forM (IO.ofExcept ·.get)
  return json% {}

def Audit.commands : Commands := [("buffer.audit", withBuffer auditBuffer)]

end LspProver
