import LspProver.Buffer
import LspProver.Symbols

/-!
`commands.list`: the commands of a text, and the deprecated names that each uses. Spans are in bytes. A proof is
elaborated only if one of its identifiers may refer to a deprecated declaration.
-/
open Lean Meta Elab

namespace LspProver.Feature.Deprecations

private def getLastComponent : Name → Name
  | .str _ last => .mkSimple last
  | _ => .anonymous

/-- The last name component of each deprecated declaration of the imports. -/
private def getImportedComponents (env : Environment) : NameSet :=
  (List.range env.header.moduleNames.size).foldl (init := {}) fun components index =>
    (Linter.deprecatedAttr.ext.getModuleEntries env index).foldl (·.insert <| getLastComponent ·.1) components

private def mayUseDeprecatedName (imported : NameSet) (env : Environment) (stx : Syntax) : Bool :=
  let declared := (Linter.deprecatedAttr.ext.getState env).1.map getLastComponent
  Option.isSome <| stx.find? fun part =>
    part.isIdent && part.getId.components.any fun name => imported.contains name || declared.contains name

/-- Whether every use of `old` can become one of `new` without changing the meaning of a statement. -/
private def isInterchangeable (maxHeartbeats : Nat) (old new : Name) : MetaM Bool :=
  withHeartbeatLimit maxHeartbeats false do
  let old ← mkConstWithLevelParams old
  isProof old <||> withTransparency .all (isDefEq old (← mkConstWithFreshMVarLevels new))

private def describeUse (maxHeartbeats : Nat) (span : Span) (old : Name) : MetaM Json := do
  let new := Linter.getDeprecatedNewName (← getEnv) old
  return json% {
    span: $span, name: $(toString (privateToUserName old)),
    replacement: $(← new.bindM getShortestName?), qualifiedReplacement: $(new.map (toString <| privateToUserName ·)),
    isProof: $(← isProof (← mkConstWithLevelParams old)),
    isInterchangeable: $((← new.mapM (isInterchangeable maxHeartbeats old)).getD false) }

/-- False for an identifier in a macro's expansion, which has the range of the macro's use. -/
private def isInSourceText (input : Parser.InputContext) (stx : Syntax) (span : Span) : Bool :=
  let name := (if stx.isIdent then stx else stx[0]).getId
  let text := (Substring.Raw.mk input.fileMap.source ⟨span.1⟩ ⟨span.2⟩).toString
  !name.hasMacroScopes && text.endsWith (toString (getLastComponent name))

/-- The identifiers that Lean warns about. The replacement is read from the attribute, since a message may omit it. -/
private def findUses (input : Parser.InputContext) (command : ElaboratedCommand) (maxHeartbeats : Nat) :
    IO (Array Json) := do
  let warnings := (command.messages.toArray.filter (·.data.isDeprecationWarning)).map (getMessageSpan input)
  -- The node of a field follows that of the whole identifier `h.field`, which has the same end, and replaces it.
  let mut uses : Std.TreeMap Nat Json := {}
  for tree in if warnings.isEmpty then #[] else command.trees do
    uses ← tree.foldInfoM (init := uses) fun context info uses => do
      let .ofTermInfo term := info | return uses
      let isName := term.stx.isIdent || term.stx.isOfKind Parser.Term.identProjKind
      let (true, some span, .const name _) := (isName && !term.isBinder, getSpan? term.stx, term.expr.getAppFn)
        | return uses
      let hasWarning := warnings.any fun warning => warning.1 < span.2 && span.1 < warning.2
      unless hasWarning && Linter.isDeprecated context.env name && isInSourceText input term.stx span do return uses
      return uses.insert span.2 (← context.runMetaM term.lctx (describeUse maxHeartbeats span name))
  return uses.valuesArray

/-- The commands that end after `from` and start no later than `until`. Sends one partial response per command. -/
private def listCommands (request : Request) : IO Json := do
  let input ← request.getInput
  let text := input.fileMap.source
  let (first, stop) := (← request.get Nat "from", ← request.get Nat "until")
  let findsDeprecations ← request.getFlag "findsDeprecations"
  let maxHeartbeats ← request.get Nat "maxComparisonHeartbeats"
  let initial ← getInitialCheckpoint (← request.getOpenBuffer).initialState input
  let imported := if findsDeprecations then getImportedComponents initial.state.env else {}
  let qualifiers := Qualifiers.of text
  let visit (found : Array Json) (before : Checkpoint) (parsed : ParsedCommand) :
      IO (Array Json × Option Checkpoint) := do
    let (start, next) := (before.parser.pos.byteIdx, parsed.parser.pos.byteIdx)
    if start > stop || parsed.stx.isOfKind ``Parser.Command.eoi then return (found, none)
    request.emit (json% { "at": $start })
    let isListed := first < next || next == text.utf8ByteSize
    let isCandidate := findsDeprecations && isListed && mayUseDeprecatedName imported before.state.env parsed.stx
    let command ← if isCandidate then before.elaborate input parsed (info := true) request.cancel
      else (·.1) <$> before.deferProof input parsed qualifiers request.cancel
    let entry := json% { span: $((start, next)), deprecations: $(← findUses input command maxHeartbeats) }
    return (if isListed then found.push entry else found, some command.after)
  return json% { commands: $(← foldCommands input initial #[] visit) }

def commands : Commands := [("commands.list", listCommands)]

end LspProver.Feature.Deprecations
