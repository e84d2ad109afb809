import LspProver.Buffer
import LspProver.Realizations

/-! `buffer.openShared`: opens a further buffer on the imports of the first. Without it, each file needs a process. -/
open Lean

namespace LspProver.Feature.Sharing

/-- `setup` gives the module's name and options. Its package, plugins and imports must be those of the first buffer. -/
private def openSharedBuffer (request : Request) : IO Json := do
  let setup ← request.get ModuleSetup "setup"
  let env ← resetImportRealizations ((← getCommandState).env.setMainModule setup.name) setup.options.toOptions
  try request.registerBuffer (← mkInitialState env setup) catch error => return errorReply "import" (toString error)
  return json% {}

def commands : Commands := [("buffer.openShared", openSharedBuffer)]

end LspProver.Feature.Sharing
