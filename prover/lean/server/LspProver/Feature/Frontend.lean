import LspProver.Elaborate
import LspProver.Goal

/-! Pantograph's `frontend.process` and `frontend.distil`. -/
open Lean Meta Elab

namespace LspProver.Feature.Frontend

structure CompilationUnit where
  before : Checkpoint
  command : ElaboratedCommand

def elaborateText (request : Request) (text : String) (info := false) (fileName := "<input>") :
    IO (Array CompilationUnit × Command.State) := do
  let input := Parser.mkInputContext text fileName
  let mut before : Checkpoint := { parser := {}, state := ← getCommandState }
  if ← request.getFlag "readHeader" then
    let (stx, parser, _) ← Parser.parseHeader input
    before := { parser, state := ← importHeader (HeaderSyntax.toModuleHeader stx) { name := `_stdin } }
  let visit (units : Array CompilationUnit) (before : Checkpoint) (parsed : ParsedCommand) :
      IO (Array CompilationUnit × Option Checkpoint) := do
    if Parser.isTerminalCommand parsed.stx && !parsed.messages.hasErrors then return (units, none)
    let command ← before.elaborate input parsed info request.cancel
    return (units.push { before, command }, some command.after)
  let units ← foldCommands input before #[] visit
  return (units, ((units.back?.map (·.command.after)).getD before).state)

def findError? (units : Array CompilationUnit) : Option Message :=
  units.findSome? (·.command.messages.toList.find? (·.severity matches .error))

def CompilationUnit.constants (unit : CompilationUnit) : Array ConstantInfo :=
  getNewConstants unit.before.state.env unit.command.after.state.env

private def describeInvocation (context : ContextInfo) (info : TacticInfo) : IO (Option Json) := do
  let structural := [nullKind, ``Parser.Term.byTactic, ``Parser.Tactic.tacticSeq,
    ``Parser.Tactic.tacticSeq1Indented, ``Lean.cdotTk]
  unless info.stx.getHeadInfo matches .original .. && info.stx matches .node .. do return none
  if structural.contains info.stx.getKind then return none
  let some text := info.stx.getSubstring? false false | return none
  let before := { context with mctx := info.mctxBefore }
  let after := { context with mctx := info.mctxAfter }
  let used ← after.runMetaM {} do
    let terms ← info.goalsBefore.toArray.flatMapM (getPartialTerms <| .mvar ·)
    return (terms.flatMap (·.getUsedConstants)).toList.eraseDups.map toString
  let print (context : ContextInfo) (goals : List MVarId) := context.runMetaM {} do
    return "\n\n".intercalate (← goals.mapM fun goal => return (← ppGoal goal).pretty)
  return json% {
    goalBefore: $(← print before info.goalsBefore), goalAfter: $(← print after info.goalsAfter),
    tactic: $(text.toString), usedConstants: $used }

private def describeInvocations (unit : CompilationUnit) : IO Json := do
  let steps := unit.command.trees.foldl (init := #[]) <| InfoTree.foldInfo fun context info steps =>
    if let .ofTacticInfo info := info then steps.push (context, info) else steps
  return json% { invocations: $(← steps.filterMapM fun (context, info) => describeInvocation context info) }

private def readSource (request : Request) : IO (String × String) := do
  match ← request.get? String "fileName" with
  | some fileName => return (fileName, ← IO.FS.readFile fileName)
  | none => return ("<input>", ← request.get String "file")

/-- The requests that built an environment from `initialState`. `env.save` stores them. -/
structure History where
  initialState : Command.State
  requests : Array Json

private initialize history : EnvExtension (Option History) ← registerEnvExtension (pure none) (asyncMode := .local)

def getHistory : IO History := do
  let state ← getCommandState
  return (history.getState state.env).getD { initialState := state, requests := #[] }

/-- Makes `state`, which is the result of the request `args`, the current one. -/
def commitState (state : Command.State) (args : Json) : IO Unit := do
  let old ← getHistory
  let requests := (if args.getObjValD "readHeader" == true then #[] else old.requests).push args
  setCommandState { state with env := history.setState state.env (some { old with requests }) }

def processFile (request : Request) : IO Json := do
  let (fileName, text) ← readSource request
  let (units, state) ← elaborateText request text (info := true) fileName
  if ← request.getFlag "inheritEnv" then
    commitState state (json% { file: $text, readHeader: $(← request.getFlag "readHeader"), inheritEnv: true })
  if let some path ← request.get? String "invocations" then
    IO.FS.writeFile path (json% { units: $(← units.mapM describeInvocations) }).compress
  let units ← units.mapM fun unit => do
    let json := json% {
      boundary: [$(unit.before.parser.pos.byteIdx), $(unit.command.after.parser.pos.byteIdx)],
      messages: $(← messagesToJson unit.command.messages) }
    unless ← request.getFlag "newConstants" do return json
    return json.setObjVal! "newConstants" (toJson (unit.constants.map (toString ·.name)))
  return json% { units: $units }

/--
The goals of declarations with a `sorry`. A reference to an earlier one in `group` becomes its goal's metavariable.
-/
private def createTarget (group : Array ConstantInfo) (after : Command.State) (request : Request) : IO Json := do
  let ignoreValues ← request.getFlag "ignoreValues"
  let binderName := (← request.get? String "binderName").map Name.mkSimple
  let forbidden := NameSet.ofArray (group.map ConstantInfo.name)
  let state := { ← ProofState.ofCommandState after with base.forbidden := forbidden }
  state.run request.cancel do
    let mut roots : NameMap Expr := {}
    let mut root := state.root
    let mut goals := []
    for info in group do
      let abstractRoots (e : Expr) := e.replace fun subterm => subterm.constName?.bind roots.find?
      let value := abstractRoots (info.value! (allowOpaque := true))
      let tag := if group.size > 1 && !(← isProp info.type) then
        (binderName.filter fun _ => roots.isEmpty).getD info.name else .anonymous
      let mvar ← mkFreshExprSyntheticOpaqueMVar (abstractRoots info.type) tag
      root := mvar.mvarId!
      if ignoreValues || value.isSorry then
        goals := goals ++ [root]
      else
        let (value, new) ← sorriesToGoals value
        root.assign value
        goals := goals ++ new
      roots := roots.insert info.name mvar
    let printed ← goalsToJson goals
    return json% { stateId: $(← ({ ← state.capture goals with root }).store), goals: $printed }

private def distilFile (request : Request) : IO Json := do
  let (fileName, text) ← readSource request
  let (units, _) ← elaborateText request text (fileName := fileName)
  if let some error := findError? units then return errorReply "elab" (← error.toString)
  let mut groups : Array (Array ConstantInfo × Command.State) := #[]
  for unit in units do
    for info in unit.constants do
      let some value := (info.value? (allowOpaque := true)).filter (·.hasSorry) | continue
      let used := info.type.getUsedConstants ++ value.getUsedConstants
      let (coupled, others) := groups.partition (·.1.any (used.contains ·.name))
      groups := others.push ((coupled.flatMap (·.1)).push info, unit.command.after.state)
  return json% { targets: $(← groups.mapM fun (group, after) => createTarget group after request) }

def commands : Commands := [("frontend.process", processFile), ("frontend.distil", distilFile)]

end LspProver.Feature.Frontend
