import LspProver.Elaborate

/-! The `sorry`s in the terms that a command declares, whichever macro, tactic or default argument produced them. -/
open Lean Meta Elab

namespace LspProver

structure SorryUse where
  /-- The byte range of the syntax that produced it, or of the declaration's name if that is not in this file. -/
  start : Nat
  «end» : Nat
  isProof : Bool
  declaration : String
  deriving ToJson, BEq

def ElaboratedCommand.hasSorryWarning (command : ElaboratedCommand) : Bool := command.messages.toList.any isSorryWarning

/-- Lean discards the declaration of an `example`, but its info tree keeps an environment that contains it. -/
private partial def findExampleEnvironment (before : Environment) : InfoTree → Option Environment
  | .context (.commandCtx context) tree =>
    if (getNewConstants before context.env).any (·.name matches .str _ "_example") then some context.env
    else findExampleEnvironment before tree
  | .context _ tree => findExampleEnvironment before tree
  | .node (.ofCommandInfo _) children | .node (.ofMacroExpansionInfo _) children =>
    children.findSome? (findExampleEnvironment before)
  | _ => none

/-- The environment with the declarations of `command`. An `example` must be elaborated with info trees. -/
def ElaboratedCommand.getEnvironment (command : ElaboratedCommand) (before : Checkpoint) : Environment :=
  ((command.trees.findSome? (findExampleEnvironment before.state.env)).getD command.after.state.env).setExporting false

private partial def forEachSorry (term : Expr) (visit : Expr → MetaM Unit) : MetaM Unit := do
  unless term.hasSorry do return
  forEachExpr' term fun subterm => do
    let some stub := subterm.getSorry? | return true
    visit stub
    subterm.getAppArgs.forM (forEachSorry · visit)
    return false

/-- The result is `none` if the command declares nothing. -/
def findSorryUses (before : Checkpoint) (input : Parser.InputContext) (stx : Syntax) (command : ElaboratedCommand)
    (cancel : IO.CancelToken) : IO (Option (Array SorryUse)) := do
  let env := command.getEnvironment before
  let declared := getNewConstants before.state.env env
  if declared.isEmpty then return none
  let fallback := (getSpan? ((findDeclarationId? stx).getD stx)).getD (0, 0)
  let uses ← IO.mkRef (#[] : Array SorryUse)
  let state ← ProofState.ofCommandState { command.after.state with env }
  state.run cancel <| declared.forM fun info => (getTypeAndValue info).forM fun term =>
    forEachSorry term fun stub => do
      let location := ((isLabeledSorry? stub).bind (·.module?)).filter (·.module == env.mainModule)
      let span := (location.map fun { range, .. } => getPositionSpan input range.pos range.endPos).getD fallback
      let use : SorryUse := {
        start := span.1, «end» := span.2, isProof := ← isProof stub
        declaration := toString (getUserFacingName info.name) }
      uses.modify fun all => if all.contains use then all else all.push use
  some <$> uses.get

end LspProver
