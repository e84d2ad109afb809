import Lean.Elab.Frontend

/-!
Lean's own frontend in a loop, so that `Init` is imported once. Each line of stdin is a file without a header, as a JSON
string. Each line of stdout is what `lean --stdin` prints for it, likewise.
-/
open Lean Elab

unsafe def main : IO Unit := do
  enableInitializersExecution
  let env ← importModules #[{ module := `Init }] {} (leakEnv := true) (loadExts := true)
  -- The defaults of the `lean` command.
  let options := Elab.async.set (internal.cmdlineSnapshots.set {} true) true
  let stdout ← IO.getStdout
  repeat
    let .ok (.str text) := Json.parse (← (← IO.getStdin).getLine) | break
    let (_, log) ← process text (env.setMainModule `_stdin) options "<stdin>"
    let messages ← (log.toList.filter (!·.isSilent)).mapM (·.toString)
    stdout.putStrLn (Json.str (String.join messages)).compress
    stdout.flush
