import LspProver.Elaborate
import LspProver.LetRec
import LspProver.Stubs

/-!
Elaborates a theorem's statement, and defers its proof until its dependencies are needed. Lean elaborates proofs
asynchronously, and exposes only a theorem's statement and attributes to later commands. So deferral does not affect
those commands, except in the cases that `canDefer` excludes.
-/
open Lean Elab

namespace LspProver

/-- With these option values, a theorem's proof affects its type or how `simp` uses it. -/
private def proofDependentOptions : List (Name × Bool) :=
  [(`deprecated.oldSectionVars, true), (`backward.dsimp.useDefEqAttr, false)]

private def isDeclarationOfKind (kind : SyntaxNodeKind) (stx : Syntax) : Bool :=
  stx.isOfKind ``Parser.Command.declaration && stx[1].isOfKind kind

def isExample (stx : Syntax) : Bool := isDeclarationOfKind ``Parser.Command.example stx

/-- The keyword, name, signature and proof of a theorem. Mathlib's `lemma` has these in a node of another kind. -/
def isTheoremNode (stx : Syntax) : Bool :=
  stx.getNumArgs == 4 && (stx[0] matches .atom _ "theorem" | .atom _ "lemma")

/-- Also a `mutual` block of theorems, and any command that ends in one, as `open A in` does. -/
private partial def isTheorem (stx : Syntax) : Bool :=
  if stx.isOfKind ``Parser.Command.mutual then stx[1].getArgs.all isTheorem
  else isDeclarationOfKind ``Parser.Command.theorem stx || stx.getKind matches .str _ "lemma" ||
    stx.getArgs.back?.any isTheorem

private def canDefer (options : Options) (stx : Syntax) (qualifiers : Qualifiers) : Bool :=
  -- `where` declares lemmas that others can use, and the effect of a `sorry` is known only by elaboration.
  let preventsDeferral (part : Syntax) :=
    [``Parser.Term.whereDecls, ``Parser.Term.sorry, ``Parser.Tactic.tacticSorry].contains part.getKind ||
      proofDependentOptions.any (·.1 == part.getId)
  isTheorem stx && (stx.find? preventsDeferral).isNone && !qualifiers.containsAny (getLetRecParents stx) &&
    proofDependentOptions.all fun (name, value) => options.getBool name (!value) != value

/-- Elaborates a deferred command in full, and returns the unproved dependencies of `declared`. -/
private def verifyProof (before : Checkpoint) (input : Parser.InputContext) (parsed : ParsedCommand)
    (declared : Array ConstantInfo) (cancel : IO.CancelToken) : IO NameSet := do
  let command ← before.elaborate input parsed (info := false) cancel
  let state ← ProofState.ofCommandState command.after.state
  let base := { state.base with verifyToken := cancel }
  let dependencies ← state.run cancel (base.getDependencies (declared.map (.const ·.name [])))
  let hasDifferentType (info : ConstantInfo) := !(base.env.find? info.name).any fun actual =>
    actual.type == info.type && actual.levelParams == info.levelParams
  let assumesStub (info : ConstantInfo) : IO Bool := pure !dependencies.unproved.isEmpty <&&> state.run cancel do
    return !(← findAssumedStubs (.const info.name (info.levelParams.map .param)) info.type).isEmpty
  let failed ← if command.messages.hasErrors then pure declared
    else declared.filterM fun info => pure (hasDifferentType info) <||> assumesStub info
  return failed.foldl (·.insert ·.name) dependencies.unproved

/-- Like `elaborate`, but skips an `example` and defers a theorem's proof. -/
def Checkpoint.deferProof (before : Checkpoint) (input : Parser.InputContext) (parsed : ParsedCommand)
    (qualifiers : Qualifiers) (cancel : IO.CancelToken) : IO (ElaboratedCommand × Option DeferredProof) := do
  let elaborateFully (_ : Unit) := return (← before.elaborate input parsed (info := false) cancel, none)
  let scopes := before.state.scopes
  if parsed.messages.hasErrors then return ← elaborateFully ()
  if isExample parsed.stx then
    return ({ after := { before with parser := parsed.parser }, messages := {}, trees := #[], heartbeats := 0 }, none)
  unless canDefer scopes.head!.opts parsed.stx qualifiers do return ← elaborateFully ()
  let deferring :=
    before.modifyOptions fun options => (options.setBool `debug.proofAsSorry true).setBool `warn.sorry false
  let command ← deferring.elaborate input parsed (info := false) cancel
  if command.messages.hasErrors then return ← elaborateFully ()
  let env := command.after.state.env
  -- An attribute may copy the proof into another declaration.
  let declared := (getNewConstants before.state.env env).filter fun info =>
    (info.value? (allowOpaque := true)).any (·.hasSorry)
  let deferred : DeferredProof := { cache := ← IO.mkRef none, verify := verifyProof before input parsed declared }
  let state := { command.after.state with scopes, env := declared.foldl (DeferredProof.register deferred · ·.name) env }
  return ({ command with after.state := state }, deferred)

end LspProver
