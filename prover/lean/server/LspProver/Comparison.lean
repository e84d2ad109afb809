import LspProver.Buffer
import LspProver.Edit

/-! Compares an edited command with its original, for the check of a suggestion and for that of a repair. -/
open Lean

namespace LspProver

/-- What an edit to a proof must not change about a declaration. -/
structure Signature where
  name : String
  binderNames : List String
  levelCount : Nat
  deriving ToJson, FromJson

/-- The declarations in `after` but not in `before`, other than the auxiliary ones that a proof creates. -/
def getUserDeclarations (before after : Environment) : Array ConstantInfo :=
  (getNewConstants before after).filter (!isAuxiliary ·.name)

def getSignatures (before after : Environment) : Array Signature :=
  (getUserDeclarations before after).map fun info => {
    name := toString info.name, levelCount := info.levelParams.length
    binderNames := (getBinderNames info.type).map (toString ·.eraseMacroScopes) }

/-- The original command. Its offsets are in the text before the edits. -/
structure Baseline where
  «end» : Nat
  errors : Array Diagnostic
  signatures : Array Signature
  deriving ToJson, FromJson

structure Comparison where
  hasSameEnd : Bool
  /-- The indices of the errors that the original does not have. -/
  newErrors : Array Nat := #[]
  /-- Whether Lean reports an error that prevents its checks of the declaration. -/
  hasErrors : Bool
  /-- The number of warnings in the inserted text. -/
  warningCount : Nat
  /-- The original's declarations that are gone, and those that only have other universe levels. -/
  missingNames : Array String := #[]
  levelChanges : Array String := #[]
  /-- The section variables that a definition now abstracts over, because its proofs use them. -/
  addedVariables : List String := []
  /-- Whether a declaration has other binders or universe levels. -/
  hasChangedSignature : Bool := false
  deriving ToJson

/--
Whether `message` is the `unusedVariables` linter's, about a binder in the signature of a declaration in `stx`.
The linter skips a command that contains `sorry`, so filling the last hole reveals such a message. It is normally a
warning outside the edit, which a check ignores. Under `warningAsError`, it replaces the error about `sorry`.
-/
private def isUnusedBinderMessage (input : Parser.InputContext) (stx : Syntax) (message : Message) : Bool :=
  let isSignature (part : Syntax) := part.isOfKind ``Parser.Command.declSig || part.isOfKind ``Parser.Command.optDeclSig
  message.data.hasTag (· == `linter.unusedVariables) && (collectSyntax isSignature stx).any fun signature =>
    (getSpan? signature).any (·.contains (getMessageSpan input message).1)

/-- `command` is the result of `edits`. A warning counts if it starts in one of `warningSpans`, which are in `input`. -/
def Baseline.compare (baseline : Baseline) (edits : Array Edit) (warningSpans : List Span)
    (input : Parser.InputContext) (before : Checkpoint) (parsed : ParsedCommand) (command : ElaboratedCommand) :
    IO Comparison := do
  -- An auxiliary lemma about a `sorry` for data gets a warning of its own.
  let warnings := command.messages.toArray.filter fun message =>
    let start := (getMessageSpan input message).1
    message.severity == .warning && !isSorryWarning message && warningSpans.any (·.contains start)
  -- An edit that is extended to word boundaries may include the next command's first word.
  let ownEdits := edits.filter (·.start ≤ baseline.end)
  let lastOffset := ownEdits.foldl (max · ·.end) baseline.end
  let mut result : Comparison := {
    hasSameEnd := parsed.parser.pos.byteIdx + (lastOffset - baseline.end) == shiftOffset ownEdits lastOffset
    hasErrors := false, warningCount := warnings.size }
  let mut oldErrors := baseline.errors.map fun (offset, line) => (shiftOffset edits offset, line)
  let errors := command.messages.toArray.filter (·.severity == .error)
  for (message, error) in errors.zip (← getDiagnostics input command.messages .error), index in [0:errors.size] do
    if !baseline.errors.isEmpty && isUnusedBinderMessage input parsed.stx message then continue
    unless oldErrors.contains error do result := { result with newErrors := result.newErrors.push index }
    result := { result with hasErrors := true }
    oldErrors := oldErrors.erase error
  let signatures := getSignatures before.state.env command.after.state.env
  for old in baseline.signatures do
    -- An earlier edit may have realized a reserved name such as `f.induct`.
    if before.state.env.contains old.name.toName then continue
    let some new := signatures.find? (·.name == old.name)
      | result := { result with missingNames := result.missingNames.push old.name }; continue
    let added := old.binderNames.foldl (·.erase ·) new.binderNames
    let hasOtherLevels := new.levelCount != old.levelCount
    result := { result with
      addedVariables := result.addedVariables ++ added
      levelChanges := if added.isEmpty && hasOtherLevels then result.levelChanges.push old.name
        else result.levelChanges
      hasChangedSignature := result.hasChangedSignature || hasOtherLevels || new.binderNames != old.binderNames }
  return result

end LspProver
