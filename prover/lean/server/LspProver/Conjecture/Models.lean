import Lean

/-!
Executable models of the library's arrays, strings and hash tables, whose own definitions are slow or need bytes. A
model takes the arguments of its function in the same order. Its types may differ, since the interpreter ignores types.
-/
open Lean Meta Elab

namespace LspProver.Conjecture

/-- Fails if `term` has an error or leaves a metavariable. -/
def elaborateTerm (term : Term) : MetaM Expr := Term.TermElabM.run' (ctx := { errToSorry := false }) do
  let e ← instantiateMVars (← Term.withSynthesize (Term.elabTerm term none))
  if e.hasExprMVar then failure else return e

/-- A hash table is a list of entries with distinct keys. `PLift` keeps the primitives for lists from applying to it. -/
private def getTableModel? (operation : String) : MetaM (Option Term) := do
  let dependent (body : MetaM Term) : MetaM (Option Term) := do
    some <$> `(fun (α β : Type) (_ : BEq α) (_ : Unit) (m : PLift (List (α × β))) => (m.down |> $(← body)))
  let constant (body : MetaM Term) : MetaM (Option Term) := do
    some <$> `(fun (α : Type) (_ : BEq α) (_ : Unit) (β : Type) (m : PLift (List (α × β))) => (m.down |> $(← body)))
  match operation with
  | "emptyWithCapacity" => some <$> `(fun (_ _ _ _ _ : Unit) => PLift.up ([] : List Unit))
  | "insert" => dependent `(fun m key value => PLift.up ((key, value) :: m.filter (·.1 != key)))
  | "insertIfNew" => dependent `(fun m key value => PLift.up (if m.any (·.1 == key) then m else (key, value) :: m))
  | "erase" => dependent `(fun m key => PLift.up (m.filter (·.1 != key)))
  | "contains" => dependent `(fun m key => m.any (·.1 == key))
  | "size" => dependent `(List.length)
  | "keys" => dependent `(List.map Prod.fst)
  | "toList" => constant `(id)
  | "get?" => constant `(fun m key => m.lookup key)
  | "getD" => constant `(fun m key fallback => (m.lookup key).getD fallback)
  | _ => return none

/-- The library defines these by recursion on an index, with a proof in each step. -/
private def getArrayModel? : String → MetaM (Option Term)
  | "foldl" => some <$> `(fun (α β : Type) (f : β → α → β) initial (a : Array α) (start stop : Nat) =>
    ((a.toList.take stop).drop start).foldl f initial)
  | "any" => some <$> `(fun (α : Type) (a : Array α) p (start stop : Nat) => ((a.toList.take stop).drop start).any p)
  | "all" => some <$> `(fun (α : Type) (a : Array α) p (start stop : Nat) => ((a.toList.take stop).drop start).all p)
  | "map" => some <$> `(fun (α β : Type) (f : α → β) (a : Array α) => Array.mk (a.toList.map f))
  | "extract" => some <$> `(fun (α : Type) (a : Array α) (start stop : Nat) =>
    Array.mk ((a.toList.take stop).drop start))
  | _ => return none

/-- A pattern must be a Boolean function of a character. -/
private def getStringModel? : String → MetaM (Option Term)
  | "push" => some <$> `(fun (s : String) c => String.ofList (s.toList ++ [c]))
  | "isEmpty" => some <$> `(fun (s : String) => s.toList.isEmpty)
  | "map" => some <$> `(fun (f : Char → Char) (s : String) => String.ofList (s.toList.map f))
  | "foldl" => some <$> `(fun (α : Type) f (initial : α) (s : String) => s.toList.foldl f initial)
  | "all" => some <$> `(fun (_ : Unit) (s : String) pattern (_ : Unit) => s.toList.all pattern)
  | "contains" => some <$> `(fun (_ _ _ _ : Unit) (s : String) pattern (_ : Unit) => s.toList.any pattern)
  | _ => return none

def getModel? (name : Name) : MetaM (Option Expr) := do
  let term? ← match name with
    | .str `Array operation => getArrayModel? operation
    | .str `String operation => getStringModel? operation
    | .str `Std.DHashMap operation | .str `Std.DHashMap.Const operation => getTableModel? operation
    | _ => pure none
  try term?.mapM elaborateTerm catch _ => return none

end LspProver.Conjecture
