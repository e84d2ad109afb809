import LspProver.Compatibility

/-!
Powers of numerals that are too large to evaluate, such as `2 ^ 2 ^ 2008`. Lean's runtime exits on one, and no limit on
heartbeats prevents that. Most tactics check `exponentiation.threshold` first. `omega`, `grind` and `linarith` do not.
-/
open Lean Meta Elab

namespace LspProver

/-- The option with the size of the largest power that a tactic may evaluate. Without it, there is no limit. -/
def maxPowerBitCount : Name := `lspProver.maxPowerBitCount

private partial def containsOversizedPower (maxBitCount : Nat) (e : Expr) : Bool :=
  Option.isSome <| e.find? fun power => Id.run do
    unless power.isAppOfArity ``HPow.hPow 6 do return false
    let operands := #[power.appFn!.appArg!, power.appArg!]
    if operands.any (containsOversizedPower maxBitCount) then return true
    let #[some base, some exponent] := operands.map evaluateNumerals? | return false
    return exponent.toNat * max 1 base.natAbs.log2 > maxBitCount

def hasOversizedPower (maxBitCount : Nat) (goal : MVarId) : MetaM Bool := do
  let { lctx, type, .. } ← goal.getDecl
  let terms := lctx.foldl (init := #[type]) fun terms decl =>
    if decl.isImplementationDetail then terms else terms.push decl.type ++ decl.value?.toArray
  terms.anyM fun term => return containsOversizedPower maxBitCount (← instantiateMVars term)

/-- It throws a runtime exception, which `first` and `try` do not catch: the user's Lean would exit at this point. -/
private def rejectOversizedGoal (stx : Syntax) (goal : MVarId) : MetaM Unit := do
  if let some (maxBitCount : Nat) := (← getOptions).get? maxPowerBitCount then
    if ← hasOversizedPower maxBitCount goal then throwMaxRecDepthAt stx

def guardEvaluation : Tactic.Tactic := fun stx => do
  rejectOversizedGoal stx (← Tactic.getMainGoal)
  throwUnsupportedSyntax

initialize
  for kind in [``Parser.Tactic.omega, ``Parser.Tactic.grind, ``Parser.Tactic.lia] do
    Tactic.tacticElabAttribute.addBuiltin kind ``guardEvaluation guardEvaluation

/-- An imported elaborator runs before a built-in one, so Mathlib's tactics are found by their keywords. -/
def guardImportedEvaluation (stx : Syntax) (goal : MVarId) : MetaM Unit := do
  if let some keyword := stx.find? (["linarith", "nlinarith", "linarith!", "nlinarith!"].contains ·.getAtomVal) then
    rejectOversizedGoal keyword goal

end LspProver
