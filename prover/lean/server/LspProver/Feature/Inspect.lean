import LspProver.Goal

/-! Pantograph's `expr.echo` and `env.inspect`. -/
open Lean Meta Elab

namespace LspProver.Feature.Inspect

private def echoExpr (request : Request) : IO Json := do
  let text ← request.get String "expr"
  let result ← (← getInitialProofState).tryRun request.cancel do
    let e ← elabClosed text (asType := false)
    return json% { type: $(← exprToJson (← inferType e)), expr: $(← exprToJson e) }
  match result with
  | .ok reply => return reply
  | .error error => return errorReply "elab" (← describeError error)

/-- Default pretty-printing omits type annotations that parsing the text back may require. -/
private def typeToJson (type : Expr) : TermElabM Json := do
  let roundTrips (text : String) : TermElabM Bool := withoutModifyingState do
    try withReducible (isDefEq (← elabClosed text (asType := true)) type) catch _ => pure false
  for options in [[], [`pp.funBinderTypes, `pp.numericTypes, `pp.proofs, `pp.deepTerms], [`pp.all]] do
    let text ← withOptions (options.foldl (·.setBool · true) ·) (printExpr type)
    if ← roundTrips text then return json% { pp: $text }
  exprToJson type

private def inspectConstant (request : Request) : IO Json := do
  let name := (← request.get String "name").toName
  let state ← getInitialProofState
  let env := state.scope.core.env
  let some info := env.find? name | return errorReply "index" s!"Symbol not found {name}"
  let value? := info.value? (allowOpaque := true)
  state.run request.cancel do
    let mut fields := [("type", ← typeToJson info.type), ("isUnsafe", toJson info.isUnsafe),
      ("module", toJson ((getModule? env name).map toString))]
    if let (some value, true) := (value?, ← request.getFlag "value") then
      fields := ("value", ← exprToJson value) :: fields
    if ← request.getFlag "dependency" then
      let names (e : Expr) := toJson (e.getUsedConstants.map toString)
      fields := ("typeDependency", names info.type) :: ("valueDependency", toJson (value?.map names)) :: fields
    if let (some ranges, true) := (← findDeclarationRanges? name, ← request.getFlag "source") then
      fields := ("sourceStart", toJson ranges.range.pos) :: ("sourceEnd", toJson ranges.range.endPos) :: fields
    return Json.mkObj fields

def commands : Commands := [("expr.echo", echoExpr), ("env.inspect", inspectConstant)]

end LspProver.Feature.Inspect
