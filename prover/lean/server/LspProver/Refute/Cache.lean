import LspProver.Refute.Decide

/-! The state that all tests of one request share. -/
open Lean Meta

namespace LspProver.Refute

structure TestCache where
  values : Std.HashMap (Expr × Nat) (Array Expr) := {}
  evaluations : Std.HashMap Expr Int := {}
  numbers : Std.HashMap Expr (Option Rat) := {}
  numerals : Std.HashMap (Expr × Int × Nat) (Option Expr) := {}
  libraryTerms : Std.HashMap Expr Bool := {}
  /-- For a term on which the kernel is stuck: its value, and the proof of their equality. -/
  rewrites : Std.HashMap Expr (Option (Expr × Expr)) := {}
  /-- The number of failed rewrites minus the number of successful ones. -/
  rewriteFailureCount : Int := 0
  /-- The goal's character literals. -/
  characters : Array Char := #[]
  /-- The limit of one evaluation by the kernel. -/
  evaluationHeartbeats : Nat

/-- The reader has the goal's literals, which are tested early regardless of their magnitude. -/
abbrev TestM := ReaderT (Array Nat) (StateRefT TestCache MetaM)

/-- Whether all constants of `e` are from the libraries whose operators have their usual meaning. -/
def isLibraryTerm (e : Expr) : TestM Bool := do
  if let some cached := (← get).libraryTerms[e]? then return cached
  let result := !e.hasFVar && e.getUsedConstants.all (isLibraryConstant (← getEnv))
  modify fun cache => { cache with libraryTerms := cache.libraryTerms.insert e result }
  return result

end LspProver.Refute
