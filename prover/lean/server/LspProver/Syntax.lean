import Lean

/-! Byte spans, and searches in syntax trees. -/
open Lean

namespace LspProver

/-- A start offset and an exclusive end offset, in bytes. -/
abbrev Span := Nat × Nat

def Span.contains (span : Span) (offset : Nat) : Bool := span.1 ≤ offset && offset < span.2

def Span.includes (outer inner : Span) : Bool := outer.1 ≤ inner.1 && inner.2 ≤ outer.2

def getSpan? (stx : Syntax) (canonicalOnly := false) : Option Span :=
  (stx.getRange? canonicalOnly).map fun range => (range.start.byteIdx, range.stop.byteIdx)

def getPositionSpan (input : Parser.InputContext) (start stop : Position) : Span :=
  ((input.fileMap.ofPosition start).byteIdx, (input.fileMap.ofPosition stop).byteIdx)

def getMessageSpan (input : Parser.InputContext) (message : Message) : Span :=
  getPositionSpan input message.pos (message.endPos.getD message.pos)

/-- The subtrees of `stx` that satisfy `predicate`, in preorder. -/
partial def collectSyntax (predicate : Syntax → Bool) (stx : Syntax) (found : Array Syntax := #[]) : Array Syntax :=
  let found := if predicate stx then found.push stx else found
  (if stx.isOfKind choiceKind then #[stx[0]] else stx.getArgs).foldl
    (fun found arg => collectSyntax predicate arg found) found

def containsKind (stx : Syntax) (kind : SyntaxNodeKind) : Bool := (stx.find? (·.isOfKind kind)).isSome

def findDeclarationId? (stx : Syntax) : Option Syntax := stx.find? (·.isOfKind ``Parser.Command.declId)

/-- If `stx` is a tactic block, the index of its child that holds the tactics and their separators. -/
def getBlockIndex? (stx : Syntax) : Option Nat :=
  [(``Parser.Tactic.tacticSeq1Indented, 0), (``Parser.Tactic.tacticSeqBracketed, 1)].lookup stx.getKind

/-- Empty unless `stx` is a tactic block. -/
def getBlockTactics (stx : Syntax) : Array Syntax := ((getBlockIndex? stx).map (stx.getArg · |>.getSepArgs)).getD #[]

/-- Whether `tactic` only selects a goal, as `·`, `case` and `next` do. -/
def isFocusingTactic (tactic : Syntax) : Bool :=
  [``Lean.cdot, ``Parser.Tactic.case].contains tactic.getKind || tactic[0].getAtomVal == "next"

end LspProver
