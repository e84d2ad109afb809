import LspProver.Symbols
import LspProver.Tactic

/-! `goal.tactics`: the tactics available in a goal's scope. -/
open Lean Meta

namespace LspProver.Feature.Tactics

/-- The last result of `getCustomTactics`, which iterates over every tactic parser. -/
private initialize customTacticCache : IO.Ref (Option (Parser.PrattParsingTables × Array (String × String))) ←
  IO.mkRef none

/-- The leading token of each tactic from outside the toolchain, with its module. -/
private def getCustomTactics (env : Environment) : IO (Array (String × String)) := do
  let some category := (Parser.parserExtension.getState env).categories.find? `tactic | return #[]
  if let some (tables, tokens) ← customTacticCache.get then
    if isSameObject tables category.tables then return tokens
  let mut tokens := #[]
  for (token, parsers) in category.tables.leadingTable.toList do
    let kinds := parsers.flatMap fun (parser, _) => (parser.info.collectKinds {}).toList.map (·.1)
    let modules := (kinds.filter fun kind => category.kinds.contains kind && env.contains kind).map (getModuleName env)
    if let some module := modules.find? fun module => !["Init.", "Std.", "Lean."].any (module.startsWith ·) then
      tokens := tokens.push (token.toString (escape := false), module)
  customTacticCache.set (some (category.tables, tokens))
  return tokens

/-- The leading token of every tactic. -/
private def getKeywords (_ : Request) (_ : MVarId) : MetaM Json := do
  let category := (Parser.parserExtension.getState (← getEnv)).categories.find? `tactic
  let tokens := category.toList.flatMap (·.tables.leadingTable.toList.map (·.1.toString (escape := false)))
  return json% { keywords: $tokens }

/-- The `candidates` that parse, and the single-token tactics of the current file and of `modules`. -/
private def getTactics (request : Request) (_ : MVarId) : MetaM Json := do
  let parses (text : String) : MetaM Bool := return (← parseTactics text).isOk
  let modules := Std.HashSet.ofArray ((← request.get (Array String) "modules").push "")
  let custom ← (← getCustomTactics (← getEnv)).filterM fun (name, module) =>
    pure (modules.contains module) <&&> parses name
  return json% { parsed: $(← (← request.get (Array String) "candidates").filterM parses), custom: $(custom.map (·.1)) }

def commands : Commands := [("goal.tactics", withFirstGoal getTactics), ("goal.keywords", withFirstGoal getKeywords)]

end LspProver.Feature.Tactics
