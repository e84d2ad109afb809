import LspProver.Conjecture.Sampling
import LspProver.Tactic

/-! The user's definitions behind a goal, and the text of a conjecture about them. -/
open Lean Meta Elab

namespace LspProver.Conjecture

structure Program where
  recursive : Array Name := #[]
  nonrecursive : Array Name := #[]
  /-- The other constants that the goal and these definitions mention. -/
  library : Array Name := #[]
  /-- The character literals among those. -/
  characters : Array Char := #[]

/-- Follows the definitions of `modules` from `terms`. The current file has the empty name. -/
def Program.collect (modules : Array String) (maxDefinitionCount : Nat) (terms : Array Expr) : MetaM Program := do
  let env ← getEnv
  let mut (program, pending, seen) := (({} : Program), terms.toList, ({} : NameSet))
  repeat
    let term :: rest := pending | break
    pending := rest
    let applications ← collectApplications term
    let characters := (applications.filter (·.isCharLit)).filterMap (·.appArg!.rawNatLit?.map Char.ofNat)
    program := { program with characters := program.characters ++ characters }
    for name in applications.filterMap (·.getAppFn.constName?) do
      if seen.contains name || isMatcherCore env name || isAuxRecursor env name then continue
      seen := seen.insert name
      let isOwn := modules.contains (getModuleName env name) && !(privateToUserName name).isInternalDetail &&
        !env.isProjectionFn name &&
        program.recursive.size + program.nonrecursive.size < maxDefinitionCount
      match env.find? name, isOwn with
      | some (.defnInfo info), true =>
        if info.type.getForallBody.isSort && !info.type.getForallBody.isProp then continue
        pending := pending ++ (getBody? env name).toList
        program ← if ← isRecursiveDefinition name then pure { program with recursive := program.recursive.push name }
          else pure { program with nonrecursive := program.nonrecursive.push name }
      | _, _ => program := { program with library := program.library.push name }
  return program

/-- A function that a hypothesis states in the library's terms needs no lemma and no invariant. -/
def Program.removeClosedForms (program : Program) : MetaM Program := do
  let stated ← (← getHypotheses).filterMapM fun hypothesis => do
    let some (_, left, right) := (← instantiateMVars hypothesis.type).getForallBody.eq? | return none
    let isGeneral :=
      left.isApp && left.getAppArgs.all (·.isBVar) && hypothesis.type.getNumHeadForalls == left.getAppNumArgs
    return left.getAppFn.constName?.filter fun name => isGeneral && !right.getUsedConstants.contains name
  return { program with recursive := program.recursive.filter (!stated.contains ·) }

/-- Evaluates with the characters that the program tests for, since random ones would miss its branches. -/
def Program.runEvaluation (program : Program) (act : EvalM α) : MetaM α :=
  let (own, defaults) := (program.characters.toList.eraseDups.take 4, ({} : State).characters.toList)
  act.run' { characters := (own ++ own ++ defaults.filter (!own.contains ·)).toArray }

/-- The body of the function that `call` applies, at the universe levels of `call`. -/
def getCalledBody? (call : Expr) : MetaM (Option Expr) := do
  let .const name levels := call.getAppFn | return none
  let some body := getBody? (← getEnv) name | return none
  return body.instantiateLevelParams (← getConstInfo name).levelParams levels

/-- Unfolds the definitions that satisfy `isSelected`, and `let`s. -/
def unfoldDefinitions (isSelected : Name → Bool) (e : Expr) : MetaM Expr :=
  Core.transform e fun
    | .letE _ _ value body _ => return .visit (body.instantiate1 value)
    | .mdata _ inner => return .visit inner
    | e =>
      return ((← delta? e isSelected).map .visit).getD (if e.isHeadBetaTarget then .visit e.headBeta else .continue)

/-- Replaces each deprecated constant by an equal successor, since a statement that mentions it draws a warning. -/
def replaceDeprecated (e : Expr) : MetaM Expr := Core.transform e fun e => do
  let .const name levels := e | return .continue
  let some successor := Linter.getDeprecatedNewName (← getEnv) name | return .continue
  let replacement := Expr.const successor levels
  return .done (if ← withHeartbeatLimit 100 false (isDefEq e replacement) then replacement else e)

def replaceTerm (e old new : Expr) : Expr := e.replace fun subterm => if subterm == old then some new else none

/-- The components of a right-nested tuple. -/
partial def splitTuple (tuple : Expr) : MetaM (List Expr) := do
  unless (← whnfR (← inferType tuple)).isAppOf ``Prod do return [tuple]
  if tuple.isAppOfArity ``Prod.mk 4 then return tuple.getArg! 2 :: (← splitTuple tuple.appArg!)
  return (← mkAppM ``Prod.fst #[tuple]) :: (← splitTuple (← mkAppM ``Prod.snd #[tuple]))

def hasType (type : Expr) (e : Expr) : MetaM Bool := do withReducible (isDefEq (← inferType e) type)

def mkMember (collection element : Expr) : MetaM Expr := mkAppM ``Membership.mem #[collection, element]

def tryBuild (build : MetaM α) : MetaM (Array α) := try return #[← build] catch _ => return #[]

/-- Unfolding by `simp` leaves the old term in a `Decidable` instance, where it would not be generalized. -/
def refreshDecisions (e : Expr) : MetaM Expr := Meta.transform e (post := fun e => do
  let_expr Decidable.decide proposition _ := e | return .done e
  return .done ((← tryBuild (mkDecide proposition)).getD 0 e))

/-- Applies `visit` to each application in `e`, including those under binders. -/
def collectFromSubterms (e : Expr) (visit : Expr → MetaM (Array α)) : MetaM (Array α) := do
  let found ← IO.mkRef #[]
  discard <| Meta.transform e (skipConstInApp := true) (pre := fun subterm => do
    if ← isProof subterm <||> Option.isSome <$> isClass? (← inferType subterm) then return .done subterm
    if subterm.getAppFn.isConst then
      let results ← visit subterm
      found.modify (· ++ results)
    return .continue)
  found.get

/-- The first of `stems`, or else the first stem with a number, that is not in `used`. -/
def chooseName (stems : List String) (used : Array Name) : Name :=
  let candidates := stems ++ (List.range (used.size + 1)).map fun index => s!"{stems.headD "x"}{index + 1}"
  ((candidates.map Name.mkSimple).find? (!used.contains ·)).getD `x

def getUsedNames : MetaM (Array Name) := return (← getHypotheses).map (·.userName)

def printArgument (e : Expr) : MetaM String := do
  let text ← printOneLine e
  return if text.contains ' ' || text.startsWith "-" then s!"({text})" else text

/-- The binders and the conclusion of `statement`, as text that elaborates to it in the current context. -/
def printStatement? (statement : Expr) (binderCount : Nat) : MetaM (Option Json) := do
  let explicitOptions := [`pp.funBinderTypes, `pp.numericTypes, `pp.coercions.types, `pp.proofs]
  [[], explicitOptions].findSomeM? fun options => withHeartbeatLimit 2000 none do
    let (names, binders, conclusion) ← withOptions (options.foldl (·.setBool · true) ·) do
      forallBoundedTelescope statement binderCount fun xs conclusion => do
        let names ← xs.mapM printVariable
        let binders ← (names.zip xs).mapM fun (name, x) => return s!"({name} : {← printOneLine (← inferType x)})"
        return (names, " ".intercalate binders.toList, ← printOneLine conclusion)
    let parsed ← Term.TermElabM.run' (ctx := { declName? := `_conjecture, errToSorry := false }) do
      instantiateMVars (← Term.withSynthesize (Term.elabType (← parseTerm s!"∀ {binders}, {conclusion}")))
    if parsed.hasExprMVar || parsed.hasSorry || !(← isDefEq parsed statement) then return none
    return some (json% { variables: $names, binders: $binders, conclusion: $conclusion })

end LspProver.Conjecture
