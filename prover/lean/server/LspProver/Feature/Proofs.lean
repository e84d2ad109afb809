import LspProver.Buffer
import LspProver.Symbols

/-! `buffer.proofs`: the existing proofs in the buffer, up to and including a hole's command. -/
open Lean Elab

namespace LspProver.Feature.Proofs

/-- The source text of `stx` and its start column, unless it exceeds `maxBytes` or contains a hole. -/
private def getExcerpt? (input : Parser.InputContext) (maxBytes : Nat) (stx : Syntax) : Option Json := do
  let range ← stx.getRange?
  guard (range.stop.byteIdx - range.start.byteIdx ≤ maxBytes && (findHoleSyntax stx).isEmpty)
  let text ← stx.getSubstring? false false
  return .arr #[toJson text.toString, toJson (input.fileMap.toPosition range.start).column]

/-- The tactics in `stx` that contain no nested block or fit on one line. -/
private def getLeafTactics (stx : Syntax) : Array Syntax :=
  let isBlock (stx : Syntax) := stx.isOfKind ``Parser.Tactic.tacticSeq1Indented
  let sequenced := (collectSyntax isBlock stx).flatMap (·[0].getSepArgs)
  let combined :=
    (collectSyntax (·.isOfKind ``Parser.Tactic.«tactic_<;>_») stx).flatMap fun chain => #[chain[0], chain[2]]
  (sequenced ++ combined).filter fun tactic =>
    (tactic.find? isBlock).isNone || tactic.getSubstring?.any (!·.contains '\n')

private def describeProof (input : Parser.InputContext) (maxBytes : Nat) (step : LoadedCommand) : Option Json := do
  let declaration ← step.stx.find? isTheoremNode
  let env := step.after.state.env.setExporting false
  let scope := step.before.state.scopes.head!
  let resolve (name : Name) := ResolveName.resolveGlobalName env scope.opts scope.currNamespace scope.openDecls name
  let declared := declaration[1][0].getId
  let name := ((resolve declared).map (·.1)).filter (!step.before.state.env.contains ·) |>.head?
  let identifiers := ((collectSyntax (·.isIdent) declaration[3]).map (·.getId)).toList.eraseDups
  let cited := identifiers.flatMap fun id => (resolve id).map (toString ·.1)
  -- The namespace of `h.foo` depends on the type of `h`, which the syntax does not give.
  let fields := identifiers.flatMap fun id => (id.components.drop 1).map toString
  let matched := declaration[3].find? fun stx =>
    [``Parser.Command.declValEqns, ``Parser.Term.match, ``Parser.Tactic.match].contains stx.getKind
  let hint := declaration[3].find? fun stx =>
    [``Parser.Termination.terminationBy, ``Parser.Termination.decreasingBy].contains stx.getKind
  let callsItself := identifiers.any fun id =>
    id.componentsRev.head? == declared.componentsRev.head? && (resolve id).all (·.1 == name)
  return json% {
    name: $(name.map toString), statement: $(getExcerpt? input maxBytes declaration[2]),
    proof: $(getExcerpt? input maxBytes declaration[3]),
    tactics: $((getLeafTactics declaration[3]).filterMap (getExcerpt? input maxBytes)),
    cited: $cited, projections: $fields,
    hasMatch: $(matched.isSome), isRecursive: $(hint.isSome || callsItself),
    symbols: $(collectSymbols env ((name.bind env.find?).map (·.type)).toArray) }

/--
The last `maxCommandCount` commands that start by `offset`: the id of each, with its theorem unless the id is in
`knownIds`.
-/
private def getProofs (request : Request) : IO Json := do
  let some buffer ← (← request.getOpenBuffer).loaded.get | return json% { proofs: [] }
  let offset ← request.get Nat "offset"
  let steps := buffer.steps.filter (·.before.parser.pos.byteIdx ≤ offset)
  let maxCommandCount ← request.get Nat "maxCommandCount"
  let maxBytes ← request.get Nat "maxExcerptBytes"
  let knownIds := Std.HashSet.ofArray (← request.get (Array Nat) "knownIds")
  let proofs := (steps.drop (steps.size - maxCommandCount)).map fun step =>
    (step.id, if knownIds.contains step.id then none else describeProof buffer.input maxBytes step)
  return json% { proofs: $proofs }

def commands : Commands := [("buffer.proofs", getProofs)]

end LspProver.Feature.Proofs
