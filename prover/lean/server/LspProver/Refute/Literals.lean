import LspProver.Print
import LspProver.Refute.Evaluate

/-! Prints values as a user writes them. -/
open Lean Meta

namespace LspProver.Refute

/-- Replaces constructor applications by literals for printing. -/
private partial def toLiteralSyntax (e : Expr) : MetaM Expr :=
  Meta.transform e (skipConstInApp := true) (pre := fun e => do
    if e.isAppOf ``Char.mk then
      if let some code := (← normalizeValue (mkApp (mkConst ``Char.toNat) e)).nat? then
        return .done (toExpr (Char.ofNat code))
    if e.isAppOfArity ``Array.mk 2 then
      return .continue (mkAppN (mkConst ``List.toArray e.getAppFn.constLevels!) e.getAppArgs)
    if let some type := (← inferType e).constName?.filter (fun type => (signedWidths.lookup type).isSome) then
      let integer ← normalizeValue (mkApp (mkConst (type ++ `toInt)) e)
      if integer.isAppOf ``Int.ofNat || integer.isAppOf ``Int.negSucc then return .visit integer
    match_expr e with
    | Int.ofNat n => return .done n
    | Int.negSucc n => return .done ((n.nat?.map fun n => toExpr (Int.negSucc n)).getD e)
    | Fin.mk _ n _ => return .done n
    | BitVec.ofFin _ n => return .visit n
    | _ => return if e.getAppFn.constName?.any (· matches .str _ "ofBitVec") then .visit e.appArg! else .continue)

/-- Prints the value of the closed term `e`, or `e` itself if reduction exceeds `evaluationHeartbeats`. -/
def printValue (e : Expr) : TestM String := do
  let type ← whnfR (← inferType e)
  let printNormalForm (e : Expr) : TestM String := do
    printOneLine <| ← withHeartbeatLimit (← get).evaluationHeartbeats e do toLiteralSyntax (← normalizeValue e)
  if type.isProp then
    return ← match ← evaluate e with | 2 => pure "True" | -2 => pure "False" | _ => printOneLine e
  if isNumberType type then
    if let some value ← (evaluateNumber (some decideCondition) e).run then
      return if value.den == 1 then toString value.num else s!"{value.num} / {value.den}"
  if type.isAppOf `Finset || type.isAppOf `Multiset then
    let some elements ← (getElements decideCondition e).run | return ← printOneLine e
    let texts ← elements.mapM printNormalForm
    return if texts.isEmpty then "∅" else "{" ++ ", ".intercalate texts ++ "}"
  let normalized ← withHeartbeatLimit (← get).evaluationHeartbeats e (normalizeValue e)
  if ← pure (containsReal e || type.isForall) <||> isValue normalized then printNormalForm normalized
  else printNormalForm (((← rewriteTerm? e).map (·.1)).getD e)

end LspProver.Refute
