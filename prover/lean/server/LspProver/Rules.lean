import LspProver.Symbols

/-! Lemmas and hypotheses as rules: statements with a metavariable for each argument. -/
open Lean Meta

namespace LspProver

/-- Unlike `withoutModifyingMCtx`, it keeps the cache of instances, whose entries have no metavariables. -/
def withRestoredMCtx (act : MetaM α) : MetaM α := do
  let (mctx, cache) := (← getMCtx, (← get).cache)
  try act finally
    modify fun state => { state with mctx, cache := { cache with synthInstance := state.cache.synthInstance } }

/-- False if two terms differ in a head that reducible unification keeps. A failed `isDefEq` can take long to say so. -/
private partial def mayUnify (pattern e : Expr) : MetaM Bool := do
  let (pattern, e) := (pattern.consumeMData, e.consumeMData)
  let isRigid (name : Name) : MetaM Bool := return !(← isReducible name) && !(← getConstInfo name).isCtor
  let .const name _ := pattern.getAppFn | return true
  match e.getAppFn with
  | .const other _ =>
    if name != other then
      -- A numeral unifies with `?n + 1`.
      let isOffset := [name, other].all [``OfNat.ofNat, ``HAdd.hAdd].contains &&
        e.getAppArgs[0]?.any (·.isConstOf ``Nat)
      return isOffset || !(← isRigid name <&&> isRigid other)
    if pattern.getAppNumArgs != e.getAppNumArgs || !(← isRigid name) then return true
    let parameters := (← getFunInfo e.getAppFn).paramInfo
    (List.range e.getAppNumArgs).allM fun index =>
      pure (parameters[index]?.any (·.isInstImplicit)) <||> mayUnify (pattern.getArg! index) (e.getArg! index)
  | .fvar id => return (← id.getDecl).isLet || !(← isRigid name)
  | _ => return true

def unify (pattern e : Expr) : MetaM Bool :=
  ((return (← getTransparency) != .reducible) <||> mayUnify pattern e) <&&> isDefEq pattern e

/-- A lemma or a hypothesis, or a projection of it such as `(h x).1.mp`, with all its binders in one `∀`. -/
structure Schema where
  /-- A constant or a variable, which may be applied to hypotheses. -/
  head : Expr
  levelParams : List Name
  type : Expr
  arity : Nat
  /-- Each projection, after the number of arguments that precede it. -/
  projections : Array (Nat × String)
  deriving Inhabited

/-- The fields of the structure `type` that are proofs, each with its spelling. -/
private def getProofFields (term type : Expr) : MetaM (Array (String × Expr)) := do
  let some info := type.getAppFn.constName?.bind (getStructureInfo? (← getEnv)) | return #[]
  info.fieldNames.zipIdx.filterMapM fun (field, index) => do
    let projection := mkApp (mkAppN (.const (getProjFnForField? (← getEnv) info.structName field |>.getD .anonymous)
      type.getAppFn.constLevels!) type.getAppArgs) term
    unless type.isAppOf ``And || type.isAppOf ``Iff || (← isProof projection) do return none
    return some (if type.isAppOf ``And then s!".{index + 1}" else s!".{field}", projection)

/--
The schema of `head`, then those of its projections, up to `maxDepth` deep. A definition is unfolded to find further
arguments and projections, within `unfoldHeartbeats`. In a lemma, a class method such as `≤` is not.
-/
partial def Schema.collect (head : Expr) (maxDepth unfoldHeartbeats : Nat) : MetaM (Array Schema) := do
  visit #[] #[] head (← instantiateMVars (← inferType head)) (unfoldHeartbeats > 0)
where
  visit (bound : Array Expr) (projections : Array (Nat × String)) (term type : Expr) (unfolds : Bool) :
      MetaM (Array Schema) := withReducible <| forallTelescopeReducing type fun xs conclusion => do
    let (bound, term, conclusion) := (bound ++ xs, mkAppN term xs, conclusion.cleanupAnnotations.headBeta)
    let mkSchema (conclusion : Expr) (projections : Array (Nat × String)) : MetaM Schema := return {
      head, projections, arity := bound.size, type := ← mkForallFVars bound conclusion
      levelParams :=
        if let .const _ levels := head then levels.filterMap (if let .param n := · then n else none) else [] }
    let mut all := #[← mkSchema conclusion projections]
    if projections.size ≥ maxDepth then return all
    if conclusion.isAppOfArity ``Eq 3 || conclusion.isAppOfArity ``Ne 3 then
      let swapped := mkApp2 conclusion.appFn!.appFn! conclusion.appArg! conclusion.appFn!.appArg!
      all := all.push (← mkSchema swapped (projections.push (bound.size, ".symm")))
    let some name := conclusion.getAppFn.constName? | return all
    if name == ``And || name == ``Iff || (unfolds && isStructure (← getEnv) name && !isClass (← getEnv) name) then
      for (field, projection) in ← getProofFields term conclusion do
        let type ← inferType projection
        all := all ++ (← visit bound (projections.push (bound.size, field)) projection type (unfolds && head.isFVar))
    else if unfolds && (head.isFVar || !(← getEnv).isProjectionFn name) then
      let unfolded ← withHeartbeatLimit unfoldHeartbeats conclusion (whnfD conclusion)
      if unfolded != conclusion && !unfolded.isAppOf ``Nat.le then
        all := all ++ (← visit bound projections term unfolded (unfolded.isForall && head.isFVar))
    return all

/-- A schema with a metavariable for each argument. -/
structure Rule where
  schema : Schema
  args : Array Expr
  binders : Array BinderInfo
  conclusion : Expr

def Schema.toRule (schema : Schema) : MetaM Rule := do
  let type := schema.type.instantiateLevelParams schema.levelParams (← mkFreshLevelMVars schema.levelParams.length)
  let (args, binders, conclusion) ← forallMetaBoundedTelescope type schema.arity
  return { schema, args, binders, conclusion }

def Rule.getPremises (rule : Rule) : MetaM (List Expr) := do
  let explicit := (rule.args.zip rule.binders).filterMap fun (arg, binder) =>
    if binder.isInstImplicit then none else some arg
  explicit.toList.filterM (isProof ·)

def Rule.instantiate (rule : Rule) : MetaM Bool := do
  for (arg, binder) in rule.args.zip rule.binders do
    if binder.isInstImplicit && !(← arg.mvarId!.isAssigned) then
      match ← trySynthInstance (← inferType arg) with
      | .some value => unless ← isDefEq arg value do return false
      | .none => return false
      | .undef => pure ()
  return true

/-- The two sides of the conclusion, if it is an equation or an equivalence. -/
def Rule.getSides? (rule : Rule) : Option (Expr × Expr) := rule.conclusion.iff? <|> rule.conclusion.eq?.map (·.2)

/-- Up to `limit` assignments of `assumptions` to `premises`. Those with the fewest unassigned premises come first. -/
partial def assignPremises (assumptions : Array LocalDecl) (limit : Nat) (onComplete : MetaM (Option α))
    (premises : List Expr) (reflexive := false) (found : Array α := #[]) : MetaM (Array α) := do
  let premise :: rest := premises | return found ++ (← withRestoredMCtx onComplete).toArray
  if ← premise.mvarId!.isAssigned then return ← assignPremises assumptions limit onComplete rest reflexive found
  let type ← instantiateMVars (← inferType premise)
  let mut found := found
  for assumption in if type.getAppFn.isMVar then #[] else assumptions do
    if found.size ≥ limit then return found
    let before ← getMCtx
    if ← unify type assumption.type then
      premise.mvarId!.assign assumption.toExpr
      found ← assignPremises assumptions limit onComplete rest reflexive found
      setMCtx before
      unless type.hasExprMVar do return found
  if let (some (_, left, right), true) := (type.eq?, reflexive && type.hasExprMVar) then
    let before ← getMCtx
    if found.size < limit && (← isDefEq left right) then
      premise.mvarId!.assign (← mkEqRefl left)
      found ← assignPremises assumptions limit onComplete rest reflexive found
      setMCtx before
  if found.size ≥ limit then return found
  assignPremises assumptions limit onComplete rest reflexive found

def printArgument (arg : Expr) : MetaM String := do
  let arg ← instantiateMVars arg
  unless ← isProof arg do return "_"
  if arg.isFVar then return ← printVariable arg
  return if arg.isMVar then "?_" else if arg.isAppOf ``Eq.refl then "rfl" else "_"

/-- The shortest spelling of the schema's head, if the current scope can refer to it. -/
def Schema.getSpelling? (schema : Schema) : MetaM (Option String) := do
  let function ← match schema.head.getAppFn with
    | .const name _ => getShortestName? name
    | function => some <$> printVariable function
  let args := schema.head.getAppArgs
  if args.isEmpty then return function
  let explicit := (args.zip (← getFunInfoNArgs schema.head.getAppFn args.size).paramInfo).filter (·.2.isExplicit)
  let texts ← explicit.toList.mapM (printArgument ·.1)
  return function.map fun function => " ".intercalate (function :: texts)

/-- `term`, in parentheses if it has a space outside all brackets. -/
def parenthesize (term : String) : String :=
  let (_, hasSpace) := term.foldl (init := (0, false)) fun (depth, hasSpace) c =>
    if "([{⟨".contains c then (depth + 1, hasSpace) else if ")]}⟩".contains c then (depth - 1, hasSpace)
    else (depth, hasSpace || (c == ' ' && depth == 0))
  if hasSpace then s!"({term})" else term

/-- The application of the schema to its first arguments. An argument without a text is omitted. -/
def Schema.print (schema : Schema) (args : Array (Option String)) : MetaM String := do
  let apply (function : String) (start stop : Nat) :=
    " ".intercalate (function :: ((args.extract start stop).filterMap id).toList)
  let (function, start) := schema.projections.foldl (init := ((← schema.getSpelling?).getD "_", 0))
    fun (function, start) (stop, projection) =>
      (parenthesize (apply function start stop) ++ projection, stop)
  return apply function start args.size

/-- The application of the rule to its first `count` arguments, with `?_` for an unproved premise. -/
def Rule.print (rule : Rule) (count : Nat := rule.args.size) : MetaM String := do
  rule.schema.print (← ((rule.args.zip rule.binders).extract 0 count).mapM fun (arg, binder) =>
    if binder.isExplicit then some <$> printArgument arg else pure none)

def parseName (text : String) : Name :=
  (text.splitOn ".").foldl (init := .anonymous) fun name part =>
    match part.toNat? with | some index => .num name index | none => name ++ part.toName

/-- The declaration that `text` names, with its own universe parameters. -/
def findLemma? (text : String) : MetaM (Option Expr) := do
  let name := parseName text
  if (← getEnv).contains name then some <$> mkConstWithLevelParams name else return none

end LspProver
