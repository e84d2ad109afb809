import LspProver.Symbols

/-! `goal.facts`, `goal.terms` and `goal.indices`: the structure of a goal. -/
open Lean Meta

namespace LspProver.Feature.Facts

private def getHeadName (e : Expr) : String :=
  if e.isForall then "∀" else (e.getAppFn.constName?.map toString).getD ""

private def getTypeKey (type : Expr) : String := toString (hash type.cleanupAnnotations)

/-- The type of both sides, if `type` is an equation, a comparison or a divisibility. -/
private def getCarrier? (type : Expr) : Option Expr := do
  guard ([``Eq, ``Ne, ``LE.le, ``LT.lt, ``GE.ge, ``GT.gt, ``Dvd.dvd].any type.isAppOf)
  type.getAppArgs[0]?

/-- The properties of `type`, before and after unfolding. -/
private def describeType (maxUnfoldHeartbeats : Nat) (type : Expr) : MetaM (List (String × Json)) := do
  let env ← getEnv
  let type := (← instantiateMVars type).cleanupAnnotations.headBeta
  let unfolded ← withHeartbeatLimit maxUnfoldHeartbeats type (whnfD type)
  let mut fields := [("head", toJson (getHeadName type)), ("unfoldedHead", toJson (getHeadName unfolded))]
  let splits := type.find? fun e => e.isIte || e.isDIte || e.isAppOf ``cond || isMatcherAppCore env e
  fields := ("hasBranches", toJson splits.isSome) :: fields
  let constants := type.getUsedConstants.filter (!isInstanceCore env ·)
  fields := ("constants", toJson (constants.map toString)) :: fields
  if let some name := type.getAppFn.constName? then
    fields := [("headSymbol", toJson name.hash.toUInt32.toNat),
      ("hasEliminator", toJson ((customEliminatorExt.getState env).map.contains (true, #[name])))] ++ fields
  if let some carrier := getCarrier? type then
    fields := ("carrierHead", toJson (getHeadName (← whnfR carrier))) :: fields
  if let some (.inductInfo info) := unfolded.getAppFn.constName?.bind env.find? then
    let indices := unfolded.getAppArgs.extract info.numParams
    fields := [("constructors", toJson (info.ctors.map fun name => printName env (.mkSimple name.getString!))),
      ("isRecursive", toJson info.isRec), ("module", toJson (getModuleName env info.name)),
      ("typeName", toJson ((← getShortestName? info.name).getD "")),
      ("hasRigidIndices", toJson (indices.any (!·.isFVar))),
      ("componentCount", toJson (← countComponents unfolded))] ++ fields
  if let .forallE _ domain _ binder := unfolded then
    if binder.isExplicit then
      let components ← forallBoundedTelescope unfolded (some 1) fun _ body => countComponents body
      fields := ("binderTypeKey", toJson (getTypeKey domain)) :: ("bodyComponentCount", toJson components) :: fields
  if unfolded.isAppOfArity ``Exists 2 then
    fields := ("binderTypeKey", toJson (getTypeKey unfolded.appFn!.appArg!)) :: fields
  if let some (_, left, right) := type.eq? then
    let areConstructors ←
      withHeartbeatLimit maxUnfoldHeartbeats false (isConstructorApp' left <&&> isConstructorApp' right)
    fields := [("isConstructorApp", toJson areConstructors),
      ("isSubstitutable", toJson ((left.isFVar && !left.occurs right) || (right.isFVar && !right.occurs left))),
      ("isCongruent", toJson (left.isApp && left.getAppFn == right.getAppFn))] ++ fields
  return fields

private def isDefinition (env : Environment) (name : Name) : Bool :=
  env.find? name matches some (.defnInfo _) && !(privateToUserName name).isInternalDetail &&
    !env.isProjectionFn name && !isAuxRecursor env name && !isNoConfusion env name && !isMatcherCore env name

private def isCore (env : Environment) (name : Name) : Bool := (getModuleName env name).startsWith "Init."

/-- Mathlib's instances lead only to the definitions behind its algebraic hierarchy. -/
private def isOwnInstance (env : Environment) (name : Name) : Bool :=
  isInstanceCore env name && !isCore env name && !(getModuleName env name).startsWith "Mathlib."

/-- The class methods that are applied to such an instance. -/
private def collectOwnMethods (applications : Array Expr) : MetaM (List String) := do
  let env ← getEnv
  let names := applications.filterMap fun e => do
    let name ← e.getAppFn.constName?
    let projection ← (env.getProjectionFnInfo? name).filter (·.fromClass)
    let major ← e.getAppArgs[projection.numParams]?
    guard (major.getAppFn.constName?.any (isOwnInstance env))
    return name
  names.toList.eraseDups.filterMapM getShortestName?

/-- The types whose `Monad` instance occurs in `statements`, or in the body of a definition that they mention. -/
private def collectMonads (env : Environment) (statements : Array Expr) : List String :=
  let constants := statements.flatMap (·.getUsedConstants)
  let bodies := (constants.filter fun name => isDefinition env name && !isCore env name).filterMap (getBody? env)
  (constants ++ bodies.flatMap (·.getUsedConstants)).toList.filterMap (fun name => do
    let type := (← env.findConstVal? name).type.getForallBody
    guard (type.isAppOfArity ``Monad 1)
    return getHeadName type.appArg!) |>.eraseDups

/-- Up to `maxCount` definitions in `statements` and their instances, through up to `maxDepth` unfoldings. -/
private def collectDefinitions (statements : Array (String × Expr)) (maxDepth maxCount : Nat) : MetaM (Array Json) := do
  let env ← getEnv
  let mut found : Array (Name × Nat × Array String × Name) := #[]
  let mut level := statements.map (·, (none : Option Name))
  for depth in List.range (maxDepth + 1) do
    let mut next := #[]
    for ((location, e), root) in level do
      let instances := e.getUsedConstants.filter (isOwnInstance env)
      for name in (← collectApplications e).filterMap (·.getAppFn.constName?) ++ instances do
        if !isDefinition env name || (depth > 0 && isCore env name) then continue
        if let some index := found.findIdx? (·.1 == name) then
          found := found.modify index fun (name, first, locations, root) =>
            let isKnown := first < depth || locations.contains location
            (name, first, if isKnown then locations else locations.push location, root)
        else if found.size < maxCount then
          found := found.push (name, depth, #[location], root.getD name)
          unless isCore env name do
            next := next ++ ((getBody? env name).map fun e => ((location, e), some (root.getD name))).toArray
    level := next
  found.filterMapM fun (name, depth, locations, root) => do
    let result := (← getConstInfo name).type.getForallBody
    if isInstanceCore env name || (result.isSort && !result.isProp) then return none
    let some text ← getShortestName? name | return none
    let branches := (getBody? env name).any fun e =>
      (e.find? fun e => e.isIte || e.isDIte || isMatcherAppCore env e).isSome
    return some <| json% {
      name: $text, module: $(getModuleName env name), depth: $depth, locations: $locations, hasBranches: $branches,
      isRecursive: $(← isRecursiveDefinition name), symbol: $(name.hash.toUInt32.toNat),
      rootSymbol: $(root.hash.toUInt32.toNat), isPredicate: $(result.isProp || result.isAppOf `Set) }

private def isProjectionOf (env : Environment) (id : FVarId) : Expr → Bool
  | .proj _ _ (.fvar other) => other == id
  | .app function (.fvar other) => other == id &&
    (function.getAppFn.constName?.bind env.getProjectionFnInfo?).any (!·.fromClass)
  | _ => false

/-- Whether a case split on the variable `id` exposes one more constructor of `argument`. -/
private partial def isSpineVariable (env : Environment) (id : FVarId) (argument : Expr) : Bool :=
  match_expr argument with
  | HAppend.hAppend _ _ _ _ left _ => isSpineVariable env id left
  | HAdd.hAdd _ _ _ _ left right => isSpineVariable env id (if right.nat?.isSome then left else right)
  | _ => argument.consumeMData == .fvar id ||
    (argument.isApp && (argument.getAppFn.constName?.bind env.find?).any (·.isCtor) &&
      isSpineVariable env id argument.appArg!)

/-- The definition in `call` with each other argument that it matches on, if one of them is already a constructor. -/
private def getBlockingArguments (env : Environment) (call : Expr) : MetaM (Array (Expr × Name)) := do
  let some name := call.getAppFn.constName? | return #[]
  let some body := (getBody? env name).filter fun _ => isDefinition env name && !call.hasLooseBVars | return #[]
  let some matcher ← matchMatcherApp? (body.beta call.getAppArgs).consumeMData | return #[]
  let (constructors, others) := matcher.discrs.partition (isConstructorPattern env)
  return if constructors.isEmpty then #[] else others.map (·, name)

private def getFacts (request : Request) (goal : MVarId) : MetaM Json := do
  let env ← getEnv
  let statements ← getStatements goal
  let target := statements[0]!.2
  let all ← getHypotheses
  let describeType := describeType (← request.get Nat "maxUnfoldHeartbeats")
  let applications ← statements.flatMapM (collectApplications ·.2)
  let recursionArguments := applications.filterMap fun e => do
    e.getAppArgs[(← Elab.Structural.eqnInfoExt.find? env (← e.getAppFn.constName?)).recArgPos]?
  let blockingArguments := (← applications.flatMapM (getBlockingArguments env)).toList
  let described ← all.filterMapM fun decl => do
    if (← isClass? decl.type).isSome || (← isTypeFormerType decl.type) then return none
    let type ← instantiateMVars decl.type
    let uses ← all.filter (type.containsFVar ·.fvarId) |>.mapM printUserName
    return some <| Json.mkObj <| [("name", toJson (← printUserName decl)),
      ("isProof", toJson (← isProp type)), ("hasValue", toJson decl.isLet), ("dependencies", toJson uses),
      ("isInTarget", toJson (target.containsFVar decl.fvarId)), ("typeKey", toJson (getTypeKey type)),
      ("isProjected", toJson (statements.any (·.2.find? (isProjectionOf env decl.fvarId) |>.isSome))),
      ("blockedFunction", toJson ((← (blockingArguments.lookup decl.toExpr).bindM getShortestName?).getD "")),
      ("isRecursionArgument", toJson (recursionArguments.any (isSpineVariable env decl.fvarId)))] ++
      (← describeType type)
  let isLocalInstance (name : Name) := isInstanceCore env name && !env.isImportedConst name
  let reachable ←
    collectDefinitions statements (← request.get Nat "maxDefinitionDepth") (← request.get Nat "maxDefinitionCount")
  return json% {
    target: $(Json.mkObj (← describeType target)), hypotheses: $described, definitions: $reachable,
    hasLocalInstance: $(statements.any (·.2.getUsedConstants.any isLocalInstance)),
    hasClassProof: $(← (← getLocalInstances).anyM (isProof ·.fvar)),
    monads: $(collectMonads env (statements.map (·.2))), ownMethods: $(← collectOwnMethods applications),
    isClosed: $(!target.hasFVar), targetSymbols: $(collectSymbols env #[target]),
    contextSymbols: $(collectSymbols env ((statements.extract 1).map (·.2))) }

/-- Up to `maxCount` subterms within `maxSize` nodes and `maxLength` characters, and the sides of an equation. -/
private def getTerms (request : Request) (goal : MVarId) : MetaM Json := do
  let env ← getEnv
  let maxCount ← request.get Nat "maxCount"
  let maxSize ← request.get Nat "maxSize"
  let maxLength ← request.get Nat "maxLength"
  let maxUnfoldHeartbeats ← request.get Nat "maxUnfoldHeartbeats"
  let mut found := #[]
  let mut seen : Std.HashSet Expr := {}
  for (location, statement) in ← getStatements goal do
    for e in ← collectApplications statement do
      if e.hasLooseBVars || seen.contains e || found.size ≥ maxCount || (← e.numObjs) > maxSize then continue
      seen := seen.insert e
      let type ← instantiateMVars (← inferType e)
      if type.isSort || type.isForall || (← isProp type) then continue
      let text := (← ppExpr e).pretty 1000
      if text.length > maxLength || text.any (fun c => c == '⋯' || c == '✝' || c == '\n') then continue
      let name := e.getAppFn.constName?.getD .anonymous
      let function ← if isDefinition env name then getShortestName? name else pure none
      found := found.push <| json% {
        text: $text, location: $location, typeKey: $(getTypeKey type), typeHead: $(getHeadName type),
        function: $(function.getD ""),
        isConstructorApp: $(← withHeartbeatLimit maxUnfoldHeartbeats false (isConstructorApp' e)) }
  let sides ← ((← instantiateMVars (← goal.getType)).cleanupAnnotations.eq?.toList).flatMapM fun (_, left, right) =>
    [left, right].mapM fun side => do
      if (← side.numObjs) > (← request.get Nat "maxSideSize") then pure "⋯" else return (← ppExpr side).pretty 1000
  return json% { terms: $found, sides: $sides }

/-- The non-variable indices of a hypothesis's inductive type. `induction` requires variables. -/
private def getRigidIndices (request : Request) (_ : MVarId) : MetaM Json := do
  let type ← whnfD (← getLocalDeclFromUserName (← request.get String "name").toName).type
  let info ← getConstInfoInduct type.getAppFn.constName!
  let rigid := (type.getAppArgs.extract info.numParams).filter (!·.isFVar)
  return json% { indices: $(← rigid.mapM fun index => return (← ppExpr index).pretty 1000) }

def commands : Commands := [("goal.facts", withFirstGoal getFacts), ("goal.terms", withFirstGoal getTerms),
  ("goal.indices", withFirstGoal getRigidIndices)]

end LspProver.Feature.Facts
