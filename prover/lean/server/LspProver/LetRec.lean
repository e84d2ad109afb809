import LspProver.Elaborate

/-!
`let rec go` in the proof of `t` declares `t.go`, whose type is known only from that proof. So the proof can be deferred
only if nothing in the file refers to the namespace `t`.
-/
open Lean

namespace LspProver

/-- The identifiers that may name a namespace: those before a dot, or after `open`, `namespace` or `export`. -/
abbrev Qualifiers := Thunk (Std.HashSet String)

def Qualifiers.of (text : String) : Qualifiers := Thunk.mk fun _ => Id.run do
  let mut found := {}
  let mut identifier := ""
  let mut isAfterOpen := false
  for character in (text.push '\n').toList do
    if isIdRest character then identifier := identifier.push character
    else unless isIdBeginEscape character || isIdEndEscape character do
      if character == '.' || isAfterOpen then found := found.insert identifier
      isAfterOpen := character != '\n' && identifier != "in" &&
        (isAfterOpen || ["open", "namespace", "export"].contains identifier)
      identifier := ""
  return found

/-- The last component of each name declared by a command that contains `let rec`. -/
def getLetRecParents (stx : Syntax) : Array String :=
  if !containsKind stx ``Parser.Term.letRecDecl then #[] else
  (collectSyntax (·.isOfKind ``Parser.Command.declId) stx).map fun id =>
    if let .str _ last := id[0].getId then last else ""

def Qualifiers.containsAny (qualifiers : Qualifiers) (letRecParents : Array String) : Bool :=
  letRecParents.any fun parent => !parent.all isIdRest || qualifiers.get.contains parent

end LspProver
