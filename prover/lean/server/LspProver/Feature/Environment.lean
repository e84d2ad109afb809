import LspProver.Feature.Frontend

/-! Pantograph's `env.add`, `env.catalog`, `env.parse` and `env.module_read`. -/
open Lean Meta Elab

namespace LspProver.Feature.Environment

def addDeclaration (request : Request) : IO Json := do
  let name := (← request.get String "name").toName
  if name.isAnonymous then return errorReply "parse" "`name` is not a Lean identifier"
  let levelParams := ((← request.get? (List String) "levels").getD []).map Name.mkSimple
  let env ← (← getInitialProofState).run request.cancel <| Term.withDeclName name <| Term.withLevelNames levelParams do
    let type? ← (← request.get? String "type").mapM fun text => do
      Term.withSynthesize (Term.elabType (← parseTerm text))
    let value ← Term.withSynthesize (Term.elabTermEnsuringType (← parseTerm (← request.get String "value")) type?)
    throwLoggedError
    let value ← instantiateMVars value
    let type ← instantiateMVars (← type?.getDM (inferType value))
    if ← request.getFlag "isTheorem" then addDecl (.thmDecl { name, levelParams, type, value })
    else
      let hints := .regular (getMaxHeight (← getEnv) value + 1)
      addAndCompile (.defnDecl { name, levelParams, type, value, hints, safety := .safe }) (logCompileErrors := false)
      enableRealizationsForConst name
    getEnv
  Frontend.commitState { ← getCommandState with env } request.args
  return json% {}

def getKindLetter : ConstantInfo → String
  | .axiomInfo _ => "a" | .defnInfo _ => "d" | .thmInfo _ => "t" | .opaqueInfo _ => "o"
  | .quotInfo _ => "q" | .inductInfo _ => "i" | .ctorInfo _ => "c" | .recInfo _ => "r"

/-- Writes the kind letter and the name of each safe constant, other than auxiliary lemmas, to `filename`. -/
private def writeCatalog (request : Request) : IO Json := do
  let env := (← getCommandState).env
  let modulePrefix? ← request.get? String "modulePrefix"
  let invertsFilter ← request.getFlag "invertFilter"
  let isMatch := env.header.moduleNames.map fun module => modulePrefix?.all ((toString module).startsWith ·)
  let lines := env.constants.toList.filterMap fun (name, info) =>
    let isAuxiliary := name.hasMacroScopes || name.isStr && ["_proof_", "_simp_"].any (name.getString!.startsWith ·)
    let isSelected := ((env.getModuleIdxFor? name).map (isMatch[·.toNat]!)).getD modulePrefix?.isNone != invertsFilter
    if isSelected && !isAuxiliary && !info.isUnsafe then some s!"{getKindLetter info}{name}\n" else none
  IO.FS.writeFile (← request.get String "filename") (String.join lines)
  return json% { nSymbols: $(lines.length) }

/-- The reply's `pos` is the byte at which the first phrase of `category` in `input` ends. -/
private def parsePrefix (request : Request) : IO Json := do
  let category := (← request.get String "category").toName
  let text ← request.get String "input"
  -- The rest of the text is consumed as a node, because `parseWith` requires the end of the input.
  let parseRest := Parser.rawFn (Parser.takeWhileFn fun _ => true)
  (← getInitialProofState).run request.cancel do
    match ← parseWith (Parser.andthenFn (Parser.categoryParserFnImpl category) parseRest) text with
    | .ok rest => return json% { pos: $(text.utf8ByteSize - rest.getAtomVal.utf8ByteSize) }
    | .error error => return errorReply "parse" error

private def readModule (request : Request) : IO Json := do
  let name ← request.get String "module"
  let env := (← getCommandState).env
  let some data := env.getModuleIdx? name.toName >>= (env.header.moduleData[·.toNat]?)
    | return errorReply "index" s!"The module {name} is not imported"
  return json% {
    imports: $(data.imports.map (·.module)), constNames: $(data.constNames), extraConstNames: $(data.extraConstNames) }

def commands : Commands := [
  ("env.add", addDeclaration), ("env.catalog", writeCatalog), ("env.parse", parsePrefix),
  ("env.module_read", readModule)]

end LspProver.Feature.Environment
