import LspProver.State

/-! Running one tactic on one goal. -/
open Lean Meta Elab

namespace LspProver

/-- Unlike `runParserCategory`, this uses the scope's options and accepts any parser. -/
def parseWith (parser : Parser.ParserFn) (text : String) : CoreM (Except String Syntax) := do
  let env ← getEnv
  let input := Parser.mkInputContext text "<input>"
  let context := {
    env, options := ← getOptions, currNamespace := ← getCurrNamespace, openDecls := ← getOpenDecls }
  let state := (Parser.andthenFn Parser.whitespace parser).run input context
    (Parser.getTokenTable env) (Parser.mkParserState text)
  if !state.allErrors.isEmpty then return .error (state.toErrorMsg input)
  if !input.atEnd state.pos then return .error ((state.mkError "end of input").toErrorMsg input)
  return .ok state.stxStack.back

def parseTactics (text : String) : CoreM (Except String Syntax) :=
  parseWith Parser.Tactic.tacticSeq.fn text

def parseTerm (text : String) : CoreM Term := do
  return ⟨← ofExcept (← parseWith Parser.termParser.fn text)⟩

def throwLoggedError : CoreM Unit := do
  if let some error := (← Core.getMessageLog).toList.find? (·.severity matches .error) then
    throw (.error .missing error.data)

/-- Returns the goals that `tactic` leaves. Throws if it logs an error. -/
def runTacticOn (goal : MVarId) (tactic : Tactic.TacticM Unit) : TermElabM (List MVarId) := do
  let goals ← Term.withSynthesize <| Tactic.run goal <| Tactic.withoutRecover tactic
  throwLoggedError
  goals.filterM (not <$> ·.isAssigned)

/-- The dependencies of the partial proof `terms`, minus those of the state's statement. -/
def ProofState.getDependencies (state : ProofState) (terms : Array Expr) : MetaM Dependencies := do
  let dependencies := (← state.base.getDependencies terms).subtract state.statement
  if let some name := state.base.forbidden.toList.find? dependencies.unproved.contains then
    throwError "The proof uses `{name}`, which is the declaration being proved"
  return dependencies

end LspProver
