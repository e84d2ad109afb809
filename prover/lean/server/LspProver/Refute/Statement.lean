import LspProver.Deadline
import LspProver.Refute.Mark

/-! Converts a goal to a closed, monomorphic statement whose variables can be enumerated. -/
open Lean Meta

namespace LspProver.Refute

/-- `∀ variables hypotheses, target` at the lowest universe levels, without the auxiliary declaration for recursion. -/
private def generalizeGoal (goal : MVarId) : MetaM Expr := goal.withContext do
  let type ← instantiateMVars (← mkForallFVars (← getLocalVariables) (← goal.getType) (usedLetOnly := false))
  let type ← Core.transform type fun
    | .letE _ _ value body _ => return .visit (body.instantiate1 value)
    | .mdata _ inner => return .visit inner
    | _ => return .continue
  if type.hasMVar || type.hasFVar then throwError "The goal cannot be generalized"
  let levels := (collectLevelParams {} type).params.toList
  return type.instantiateLevelParams levels <| levels.map fun name =>
    if (type.find? (· == .sort (.param name))).isSome then 1 else 0

/--
Instantiations of the type variables, each with the size that it adds. The last type in a list instantiates all
remaining variables. Quantifiers over `Fin` are decidable.
-/
def testTypes : List (List Expr × Nat) :=
  let fin n := mkApp (mkConst ``Fin) (mkNatLit n)
  [([fin 2], 0), ([mkConst ``Nat], 2), ([fin 0], 3), ([fin 0, fin 1], 3), ([fin 0, fin 0, fin 1], 3),
    ([fin 3], 4), ([fin 1, fin 2], 4), ([fin 2, fin 1], 4), ([mkConst ``Int], 5), ([mkConst ``Rat], 5)]

private def instantiateType? (types domain : Expr) : MetaM (Option Expr) :=
  forallTelescopeReducing domain fun xs sort => do
  unless sort.isSort && sort.sortLevel!.normalize == 1 do return none
  if ← isDefEq domain (← mkArrow sort sort) then return mkConst ``Option [0]
  mkLambdaFVars xs types

/-- A monomorphic statement, with what was substituted for its type variables and their instances. -/
structure Specialization where
  statement : Expr
  types : Array (Name × Expr) := #[]
  instances : Array Expr := #[]
  deriving Inhabited

/-- Substitutes `types` for the type variables of `type`, and synthesizes their instances. -/
partial def specializeTypes (types : List Expr) (type : Expr) : MetaM Specialization := do
  let .forallE name domain body binder := type | return { statement := type }
  if let some chosen ← instantiateType? types.head! domain then
    let rest ← specializeTypes (if types.length > 1 then types.tail else types) (body.instantiate1 chosen)
    return { rest with types := #[(name, chosen)] ++ rest.types }
  if binder.isInstImplicit then
    if let some found ← findInstance? domain then
      -- The user's instance of a `Prop` may be unproved, so that class stays a hypothesis.
      if !(← isProp domain) || found.getUsedConstants.all (isLibraryConstant (← getEnv)) then
        let rest ← specializeTypes types (body.instantiate1 found)
        return { rest with instances := rest.instances.push found }
  withLocalDecl name binder domain fun x => do
    let rest ← specializeTypes types (body.instantiate1 x)
    return { rest with statement := ← mkForallFVars #[x] rest.statement }

/-- `type`, and the bodies of the user's definitions in it. -/
private def withOwnBodies (type : Expr) : MetaM (Array Expr) := do
  let env ← getEnv
  return #[type] ++ (← collectOwnDefinitions type).filterMap fun name =>
    if isInstanceCore env name || isMatcherCore env name then none else env.find? name >>= (·.value?)

private def collectSubterms (terms : Array Expr) (select : Expr → Bool) : MetaM (List Expr) := do
  let found ← IO.mkRef #[]
  for term in terms do term.forEachWhere select fun e => found.modify (·.push e)
  return (← found.get).toList

/-- `n - 1`, `n` and `n + 1` for the first literals `n > 3` in `type`, and for two in the definitions that it uses. -/
private def getLiterals (type : Expr) : MetaM (Array Nat) := do
  let direct := ((← collectApplications type).filterMap (·.nat?) |>.filter (· > 3)).toList
  let nested := (← collectSubterms ((← withOwnBodies type).extract 1) (·.nat?.any (· > 3))).filterMap (·.nat?)
  let neighbors := (direct ++ nested.eraseDups.take 2).flatMap fun n => [n - 1, n, n + 1]
  return (neighbors.eraseDups.take (← getLimits).maxLiteralCount).toArray

/-- The characters of the literals in `type`, and in the definitions that it uses. -/
private def getCharacters (type : Expr) : MetaM (Array Char) := do
  let literals ← collectSubterms (← withOwnBodies type) fun e => e.isStringLit || e.isAppOfArity ``Char.ofNat 1
  let characters := literals.flatMap fun
    | .lit (.strVal text) => text.toList.take 2
    | e => (e.appArg!.rawNatLit?.map Char.ofNat).toList
  return (characters.eraseDups.take (← getLimits).maxCharacterCount).toArray

/-- Runs `act` outside any local context, with the literals of `statement` among the values. -/
def runTests (statement : Expr) (evaluationHeartbeats : Nat) (act : TestM α) : MetaM α := withLCtx {} {} do
  (act.run (← getLiterals statement)).run' { characters := ← getCharacters statement, evaluationHeartbeats }

structure TestOutcome (α : Type) where
  /-- `none` after an error or a timeout. -/
  result? : Option α
  isTimeout : Bool
  heartbeats : Nat

/-- Runs `act` on the statement of the first goal, within the request's `maxHeartbeats` and `watchdogMilliseconds`. -/
def testStatement (request : Request) (state : ProofState) (act : Expr → TestM α) : IO (TestOutcome α) := do
  let goal ← state.getFirstGoal
  let limit := 1000 * (← request.get Nat "maxHeartbeats")
  withDeadline request.cancel (← request.get Nat "watchdogMilliseconds") fun cancel => do
    let test : MetaM α := withTheReader Core.Context ({ · with maxHeartbeats := limit }) do
      let statement ← generalizeGoal goal
      runTests statement (← getLimits).evaluationHeartbeats (act statement)
    let (result, heartbeats) ← withHeartbeats (state.tryRun cancel test)
    let isTimeout ← if let .error error := result then pure error.isMaxHeartbeat <||> cancel.isSet else pure false
    return { result? := result.toOption, isTimeout, heartbeats := heartbeats / 1000 }

/-- Whether `goal` is the theorem's entire statement, which is the type of the auxiliary declaration in its context. -/
def isWholeStatement (goal : MVarId) : MetaM Bool := goal.withContext <| withLimit (·.elaborationHeartbeats) false do
  let some self := (← getLCtx).findDecl? fun decl => if decl.isAuxDecl then some decl else none | return false
  let later := (← getHypotheses).filter (·.index > self.index) |>.map (·.toExpr)
  withReducible (isDefEq (← mkForallFVars later (← goal.getType)) self.type)

end LspProver.Refute
