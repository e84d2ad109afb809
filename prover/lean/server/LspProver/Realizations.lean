module
public import Lean.Environment
import all Lean.Environment

/-! The only use of the private fields of `Environment`. Only `Feature.Sharing` imports it. -/
open Lean

/--
`env`, with an empty cache of the declarations that Lean generates on demand for imported ones, such as equation lemmas.
They are generated with `options`. Some are private to the main module, so two modules cannot share the cache.
-/
public def LspProver.resetImportRealizations (env : Environment) (options : Options) : BaseIO Environment := do
  let realizeMapRef ← IO.mkRef {}
  return { env with importRealizationCtx? := env.importRealizationCtx?.map ({ · with opts := options, realizeMapRef }) }
