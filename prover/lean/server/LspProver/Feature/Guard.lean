import LspProver.SideEffects
import LspProver.Tactic

/-!
`text.validate`: checks that untrusted text is a single tactic block that executes no embedded code. The text is not
elaborated. Macros from outside the toolchain are expanded, and their expansions are validated.
-/
open Lean Elab

namespace LspProver.Feature.Guard

/-- They compile and run a term. -/
private def termEvaluators : List Name := [``Meta.evalExprCore, ``Meta.evalExpr, ``Meta.evalExpr', ``Term.evalTerm]

/-- They run a declaration that is already compiled. -/
private def constantEvaluators : List Name :=
  [``Environment.evalConst, ``Environment.evalConstCheck, ``evalConst, ``evalConstCheck]

/-- They evaluate only the value of an option, which `validateSyntax` requires to be a literal. -/
private def optionEvaluators : List Name :=
  [`Aesop.Frontend.elabOptions, `Aesop.Frontend.elabSimpConfig, `Aesop.Frontend.elabSimpConfigCtx]

/-- Whether `stx` contains an identifier or a string literal. -/
private def hasArguments (stx : Syntax) : Bool :=
  (stx.find? fun part => part.isIdent && !part.getId.eraseMacroScopes.isAnonymous || part.isOfKind strLitKind).isSome

private structure Evaluation where
  runsTerm : Bool
  runsConstant : Bool

/-- A whole proof can call one tactic a hundred times, and its call graph has thousands of functions. -/
private initialize validatedImports : IO.Ref (NameMap Evaluation) ← IO.mkRef {}

/-- Throws if the code `name` has a side effect. Returns how it can evaluate an argument. -/
private def validateCode (description : String) (name : Name) : TermElabM Evaluation := do
  let env ← getEnv
  let isImported := env.isImportedConst name
  if let (true, some evaluation) := (isImported, (← validatedImports.get).find? name) then return evaluation
  if (getCallees env #[name]).any (isInstanceOfFunction (`Lean.Meta.nativeEqTrue :: processFunctions)) then
    throwError "`{description}` can start a program"
  if ← hasSideEffect env #[name] then throwError "`{description}` can write a file or open a connection"
  -- An initializer, such as the one that loads the extensions of `norm_num`, ran at import and never sees the text.
  let callees := getCallees env #[name] fun name => hasInitAttr env name || isInstanceOfFunction optionEvaluators name
  let evaluation := {
    runsTerm := callees.any (isInstanceOfFunction termEvaluators)
    runsConstant := callees.any (isInstanceOfFunction constantEvaluators) }
  if isImported then validatedImports.modify (·.insert name evaluation)
  return evaluation

private def validateElaborator (root stx : Syntax) (name : Name) : TermElabM Unit := do
  let keyword := ((stx.find? (·.isAtom)).map (·.getAtomVal)).getD (toString stx.getKind)
  let { runsTerm, runsConstant } ← validateCode keyword name
  unless hasArguments stx do return
  if runsTerm || (IR.findEnvDecl (← getEnv) name).isNone then throwError "`{keyword}` can run its arguments as code"
  unless runsConstant do return
  -- It may run a declaration that an argument names, as Aesop does with a rule.
  if (root.find? fun part => part.isAtom && part.getAtomVal == "open").isSome then
    throwError "`{keyword}` can run a declaration whose name depends on `open`"
  for part in stx.topDown do
    for constant in ← (if part.isIdent then resolveGlobalConst part <|> pure [] else pure []) do
      if (← validateCode (toString constant) constant).runsTerm then throwError "`{constant}` can run a term as code"

/-- Whether the parts of an option's value that come from the text, and not from a macro, are all literals. -/
private partial def isLiteral (value : Syntax) : Bool :=
  match value with
  | `({ $[$_:ident := $values],* }) => values.all (isLiteral ·)
  | `([$values,*]) => values.getElems.all (isLiteral ·)
  | _ =>
    if let .node _ kind args := value then
      if kind == choiceKind then args.any isLiteral
      else kind == numLitKind || kind == ``Parser.Term.dotIdent || args.all isLiteral
    else !(value.getHeadInfo matches .original ..) || [`true, `false].contains value.getId

/-- Whether `stx` is `(name := value)` in a tactic's configuration. Lean may compile and run the value. -/
private def isOption (stx : Syntax) : Bool :=
  stx.getKind matches .str _ "valConfigItem" || ["config", "simp_config"].contains stx[1].getAtomVal

private def isForbiddenKind (kind : Name) : Bool :=
  (`Lean.Parser.Command).isPrefixOf kind && !(kind.getString!.startsWith "open") ||
    [``Parser.Term.attributes, ``Parser.Term.quot, ``Parser.Term.dynamicQuot, ``Parser.Tactic.quot].contains kind

private def validateSyntax (forbiddenWords : Array String) (maxExpansionCount : Nat) (root : Syntax) :
    TermElabM Unit := do
  let validateWord (word : String) : TermElabM Unit := do
    if forbiddenWords.contains word then throwError "`{word}` can run code or weaken checking"
  visitExpansions root maxExpansionCount fun stx elaborators => do
    match stx with
    | .missing => throwError "it is incomplete"
    | .atom _ value => validateWord value
    | .ident _ _ name _ => name.eraseMacroScopes.components.forM (validateWord <| ·.toString false)
    | .node _ kind _ =>
      if isForbiddenKind kind then throwError "it contains a command, an attribute or a quotation"
      if isOption stx && !isLiteral stx[3] then throwError "a tactic's option is not a literal"
      elaborators.forM (validateElaborator root stx)

/-- The reply has `rejected`, with the reason, or `accepted`. -/
private def validateText (request : Request) : IO Json := do
  let text ← request.get String "text"
  let forbiddenWords ← request.get (Array String) "forbiddenWords"
  let maxExpansionCount ← request.get Nat "maxExpansionCount"
  let result ← (← request.getState).tryRun request.cancel do
    match ← parseTactics text with
    | .ok stx => validateSyntax forbiddenWords maxExpansionCount stx
    | .error error => throwError "it is not one block of tactics: {error}"
  match result with
  | .ok () => return json% { accepted: true }
  | .error error =>
    if ← request.cancel.isSet then return errorReply "cancelled" "The check was cancelled"
    return json% { rejected: $(← describeError error) }

def commands : Commands := [("text.validate", validateText)]

end LspProver.Feature.Guard
