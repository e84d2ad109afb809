import LspProver.Audit
import LspProver.Breakage
import LspProver.Check
import LspProver.Goal

/-! The commands that every build has, and the command line. -/
open Lean

namespace LspProver

/-- The Pantograph version whose protocol this server implements. -/
def protocolVersion := "0.3.19"

/-- Arguments are modules to import, and `--option=value` for Lean. -/
def run (features : Commands) (arguments : List String) : IO UInt32 := do
  if arguments == ["--version"] then
    IO.println protocolVersion
    return 0
  initSearchPath (← findSysroot)
  let (flags, modules) := arguments.partition (·.startsWith "--")
  let options := flags.toArray.map fun flag =>
    let parts := (toString (flag.drop 2)).splitOn "="
    LeanOption.mk (parts.headD "").toName (.ofString ("=".intercalate parts.tail))
  let header := { imports := modules.toArray.map ({ module := ·.toName }), isModule := false }
  setCommandState (← importHeader header { name := `_stdin, options := .ofArray options })
  serve <| Settings.commands ++ Goal.commands ++ Batch.commands ++ Buffer.commands ++ Check.commands ++
    Breakage.commands ++ Audit.commands ++ features
  return 0

end LspProver
