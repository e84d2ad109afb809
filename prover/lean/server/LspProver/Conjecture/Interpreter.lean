import LspProver.Conjecture.Models
import LspProver.Conjecture.Primitives
import LspProver.Symbols

/-!
A call-by-need interpreter for terms and propositions. Conjecturing needs tens of thousands of evaluations and their
values, where a bounded call of the kernel takes about a millisecond and returns one bit. The results only select
conjectures, so they may be approximate: a quantifier ranges over a few small values.
-/
open Lean Meta

namespace LspProver.Conjecture

inductive Constant where
  | value (value : Value)
  | definition (body : Expr)
  | constructor (parameterCount : Nat) (isProof : List Bool)
  | recursor (info : RecursorVal) (isOnProof : Bool)
  /-- An inductive proposition, with the type of each constructor. -/
  | predicate (arity : Nat) (rules : List Expr)
  | primitive (primitive : Primitive) (fallback : Constant)
  | unknown

private def classifyConstant (name : Name) : MetaM Constant := do
  if name == ``Nat.zero then return .value (.nat 0)
  -- A `while` loop is a call of this function, whose definition is opaque. Its unfolding equation is the body.
  if name == `repeatM then
    return .definition (← forallTelescope (← getConstInfo name).type fun xs _ => do
      let loop := mkAppN (← mkConstWithLevelParams name) xs.pop
      mkLambdaFVars xs (← mkAppM `repeatM.body #[xs.pop.back!, loop, xs.back!]))
  if let some model ← getModel? name then return .definition model
  let constant : Constant ← match ← getConstInfo name with
    | .thmInfo _ => pure (.value .erased)
    | .defnInfo _ => pure (((getBody? (← getEnv) name).map .definition).getD .unknown)
    | .ctorInfo info => forallTelescope info.type fun xs _ =>
      return .constructor info.numParams (← (xs.toList.drop info.numParams).mapM isProof)
    | .recInfo info => pure (.recursor info (← isInductivePredicate info.getMajorInduct))
    | .inductInfo info =>
      if ← isInductivePredicate name then
        pure (.predicate (info.numParams + info.numIndices) ((← info.ctors.mapM getConstInfo).map (·.type)))
      else pure (.value (.data name #[]))
    | _ => pure .unknown
  return ((getPrimitive? name).map (.primitive · constant)).getD constant

abbrev Assignment := List (FVarId × Value)

structure State where
  constants : Std.HashMap Name Constant := {}
  /-- The thunks of the current evaluation: a `closure` until it is forced, and then its value. -/
  heap : Array (Bool × Value) := #[]
  /-- The thunks of all earlier evaluations. Unlike heartbeats, it is a reproducible measure of work. -/
  thunkCount : Nat := 0
  assignment : Assignment := []
  random : StdGen := mkStdGen
  /-- The characters that samples and quantifiers use. -/
  characters : Array Char := #['a', 'b', 'A', '1', ' ']
  /-- For each sampled type, its constructors with the types of their fields. -/
  constructors : Std.HashMap Expr (Array (Name × Array Expr)) := {}

abbrev EvalM := StateRefT State MetaM

/-- The limits of one evaluation: its thunks, and the depth of the native stack. -/
private def maxHeapSize := 20000
private def maxDepth := 2500

private def throwStuck : EvalM α := throw (.error .missing .nil)

private def getConstant (name : Name) : EvalM Constant := do
  if let some constant := (← get).constants[name]? then return constant
  let constant ← classifyConstant name
  modify fun state => { state with constants := state.constants.insert name constant }
  return constant

private def delay (e : Expr) (scope : List Value) : EvalM Value := match e with
  | .bvar index => pure (scope.getD index .erased)
  | .lam .. => pure (.closure e scope [])
  | .const .. | .lit _ | .fvar _ => pure (.code e)
  | _ => modifyGet fun state =>
    (.thunk state.heap.size, { state with heap := state.heap.push (false, .closure e scope []) })

private def getConstructor? : Value → Option (Name × List Value)
  | .nat 0 => some (``Nat.zero, [])
  | .nat (n + 1) => some (``Nat.succ, [.nat n])
  | .int (.ofNat n) => some (``Int.ofNat, [.nat n])
  | .int (.negSucc n) => some (``Int.negSucc, [.nat n])
  | .data name fields => some (name, fields.toList)
  | _ => none

mutual

/-- The weak head normal form of `e` applied to `arguments`, where `scope` has the values of the bound variables. -/
partial def reduce (depth : Nat) (e : Expr) (scope arguments : List Value) : EvalM Value := do
  match e with
  | .app (.app (.app (.const ``OfNat.ofNat _) (.const ``Nat _)) (.lit (.natVal n))) _ => return .nat n
  | .app (.app (.const ``And _) a) b =>
    .truth <$> (isTrue (depth + 1) (.closure a scope []) <&&> isTrue (depth + 1) (.closure b scope []))
  | .app (.app (.const ``Or _) a) b =>
    .truth <$> (isTrue (depth + 1) (.closure a scope []) <||> isTrue (depth + 1) (.closure b scope []))
  | .app f a => reduce depth f scope ((← delay a scope) :: arguments)
  | .lam _ _ body _ =>
    let argument :: rest := arguments | return .closure e scope []
    reduce depth body (argument :: scope) rest
  | .letE _ _ value body _ => reduce depth body ((← delay value scope) :: scope) arguments
  | .mdata _ inner => reduce depth inner scope arguments
  | .bvar index => force depth (scope.getD index .erased) arguments
  | .fvar id =>
    let some value := (← get).assignment.lookup id | throwStuck
    force depth value arguments
  | .lit (.natVal n) => return .nat n
  | .lit (.strVal text) => return .data ``String #[.code (toExpr text.toList)]
  | .proj structureName index inner =>
    let .data _ fields ← reduce (depth + 1) inner scope [] | throwStuck
    if structureName == ``String then throwStuck else force depth fields[index]! arguments
  | .forallE _ domain body _ =>
    let guard := if body.isForall then body.bindingDomain! else body
    let values ← getDomain (depth + 1) (← reduce (depth + 1) domain scope []) guard scope
    .truth <$> values.allM fun value => isTrue (depth + 1) (.closure body (value :: scope) [])
  | .const name _ =>
    if depth > maxDepth || (← get).heap.size > maxHeapSize then throwStuck
    else reduceConstant (depth + 1) e (← getConstant name) arguments
  | _ => return .erased

partial def reduceConstant (depth : Nat) (e : Expr) (constant : Constant) (arguments : List Value) : EvalM Value := do
  match constant with
  | .value value => force depth value arguments
  | .definition body => reduce depth body [] arguments
  | .constructor parameterCount isProof =>
    if arguments.length < parameterCount + isProof.length then return .closure e [] arguments
    return .data e.constName! (isProof.zipWith (if · then .erased else ·) (arguments.drop parameterCount)).toArray
  | .recursor info isOnProof =>
    let major :: rest := arguments.drop info.getMajorIdx | return .closure e [] arguments
    let view ← if isOnProof then pure (info.rules.head?.map fun rule => (rule.ctor, .replicate rule.nfields .erased))
      else getConstructor? <$> force depth major []
    let some (name, fields) := view | throwStuck
    let some rule := info.rules.find? (·.ctor == name) | throwStuck
    reduce depth rule.rhs [] (arguments.take info.getFirstIndexIdx ++ fields ++ rest)
  | .predicate arity rules =>
    if arguments.length < arity then return .closure e [] arguments
    if let (``Exists, [type, predicate]) := (e.constName!, arguments) then
      let .closure (.lam _ _ body _) scope [] ← force depth predicate [] | throwStuck
      let values ← getDomain depth (← force depth type []) (body.and?.elim body (·.1)) scope
      return .truth (← values.anyM fun value => isTrue depth (.closure body (value :: scope) []))
    .truth <$> rules.anyM (isDerivable depth · arguments)
  | .primitive { skippedCount, strictCount, run } fallback =>
    if arguments.length < skippedCount + strictCount then return .closure e [] arguments
    let operands ← ((arguments.drop skippedCount).take strictCount).mapM (normalize depth)
    let some value := run operands | reduceConstant depth e fallback arguments
    if value matches .erased then throwStuck else return value
  | .unknown => throwStuck

/-- The weak head normal form of `value` applied to `arguments`. -/
partial def force (depth : Nat) (value : Value) (arguments : List Value) : EvalM Value := do
  match value, arguments with
  | .code e, _ => reduce (depth + 1) e [] arguments
  | .closure body scope earlier, _ => reduce (depth + 1) body scope (earlier ++ arguments)
  | .thunk index, _ =>
    let (isForced, cell) := (← get).heap[index]!
    let result ← if isForced then pure cell else force (depth + 1) cell []
    unless isForced do modify fun state => { state with heap := state.heap.set! index (true, result) }
    if arguments.isEmpty then return result else force depth result arguments
  | .table results, argument :: rest =>
    force depth results[(hash (← normalize depth argument)).toNat % 1009 % results.size]! rest
  | .data name fields, _ :: _ => return .data name (fields.appendList arguments)
  | _, _ => return value

partial def normalize (depth : Nat) (value : Value) : EvalM Value := do
  match ← force depth value [] with
  | forced@(.data name fields) =>
    if forced.isNormal 16 then return forced
    if depth > maxDepth then throwStuck else .data name <$> fields.mapM (normalize (depth + 1))
  | .closure .. => throwStuck
  | other => return other

partial def isTrue (depth : Nat) (proposition : Value) : EvalM Bool := do
  let .truth result ← force depth proposition [] | throwStuck
  return result

/-- The values of `type` that a quantifier tests. If `guard` states membership or a bound, they satisfy it. -/
partial def getDomain (depth : Nat) (type : Value) (guard : Expr) (scope : List Value) : EvalM (List Value) := do
  if let .truth holds := type then return if holds then [.erased] else []
  if guard.isAppOfArity ``Membership.mem 5 && guard.appArg! == .bvar 0 then
    if [``List, ``Array].any (guard.getArg! 1).isAppOf then
      return (← normalize depth (.closure (guard.getArg! 3) (.erased :: scope) [])).getElements
  if let some (_, option, .app (.app (.const ``Option.some _) _) (.bvar 0)) := guard.eq? then
    unless option.hasLooseBVar 0 do
      let .data _ fields ← normalize depth (.closure option (.erased :: scope) []) | throwStuck
      return fields.toList
  match type with
  | .data ``Nat _ =>
    let isBounded := guard.isAppOfArity ``LT.lt 4 && guard.getArg! 2 == .bvar 0 && !guard.appArg!.hasLooseBVar 0
    unless isBounded do return (List.range 12).map .nat
    let .nat bound ← reduce depth guard.appArg! (.erased :: scope) [] | throwStuck
    return (List.range (min bound 32)).map .nat
  | .data ``Int _ => return (List.range 12).map fun (n : Nat) => .int (n - 4)
  | .data ``Char _ => (← get).characters.toList.mapM fun c => normalize depth (.code (toExpr c))
  | .data ``Bool _ => return [ofBool false, ofBool true]
  | .data ``Fin #[bound] =>
    let .nat bound ← force depth bound [] | throwStuck
    return (List.range (min bound 12)).map fun n => .data ``Fin.mk #[.nat n, .erased]
  | _ => throwStuck

/-- Whether the conclusion of `rule` matches `arguments` and its premises hold. The match must bind every variable. -/
partial def isDerivable (depth : Nat) (rule : Expr) (arguments : List Value) : EvalM Bool := do
  let some bindings ← matchPatterns depth (rule.getForallBody.getAppArgs.toList.zip arguments) [] | return false
  let mut (type, scope) := (rule, ([] : List Value))
  for index in (List.range rule.getNumHeadForalls).reverse do
    let binding? := bindings.lookup index
    if binding?.isNone then
      unless ← isTrue depth (.closure type.bindingDomain! scope []) do return false
    (type, scope) := (type.bindingBody!, binding?.getD .erased :: scope)
  return true

partial def matchPatterns (depth : Nat) (pairs : List (Expr × Value)) (bindings : List (Nat × Value)) :
    EvalM (Option (List (Nat × Value))) := do
  let (pattern, value) :: rest := pairs | return bindings
  let compare (expected : Value) : EvalM (Option (List (Nat × Value))) := do
    if (← normalize depth expected) == (← normalize depth value) then matchPatterns depth rest bindings else return none
  if let .bvar index := pattern then
    return ← (bindings.lookup index).elim (matchPatterns depth rest ((index, value) :: bindings)) compare
  if !pattern.hasLooseBVars then return ← compare (.code pattern)
  let value ← force depth value []
  if let (true, some offset, .nat n) := (pattern.isAppOfArity ``HAdd.hAdd 6, pattern.appArg!.nat?, value) then
    return ← if n < offset then pure none
      else matchPatterns depth ((pattern.getArg! 4, .nat (n - offset)) :: rest) bindings
  let (some (.ctorInfo info), some (name, fields)) :=
    (pattern.getAppFn.constName?.bind (← getEnv).find?, getConstructor? value)
    | throwStuck
  if name != info.name then return none
  matchPatterns depth ((pattern.getAppArgs.toList.drop info.numParams).zip fields ++ rest) bindings

end

/-- Runs one evaluation. The result is `none` if it is stuck or exceeds a limit, and must not contain a thunk. -/
def withAssignment (assignment : Assignment) (act : EvalM α) : EvalM (Option α) := do
  Core.checkSystem "conjecture"
  modify fun state => { state with assignment, heap := #[], thunkCount := state.thunkCount + state.heap.size }
  try some <$> act catch _ => pure none

def evaluate (assignment : Assignment) (e : Expr) (arguments : List Value := []) : EvalM (Option Value) :=
  withAssignment assignment do normalize 0 (← reduce 0 e [] arguments)

def evaluateProposition (assignment : Assignment) (proposition : Expr) : EvalM (Option Bool) :=
  withAssignment assignment (isTrue 0 (.code proposition))

end LspProver.Conjecture
