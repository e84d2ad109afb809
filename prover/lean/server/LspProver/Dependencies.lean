import LspProver.Compatibility

/-! The dependencies of a term other than Lean's three standard axioms. -/
open Lean Meta

namespace LspProver

/-- The `sorry`s in some terms, and the unproved declarations and axioms that they depend on transitively. -/
structure Dependencies where
  sorries : Array Expr := #[]
  unproved : NameSet := {}
  /-- The declarations that the terms reference directly. -/
  cited : Array Name := #[]
  deriving Inhabited

def isSorryWarning (message : Message) : Bool := message.data.hasTag (· == `hasSorry)

/-- A proof whose elaboration is deferred. The environment has a `sorry` as its value. -/
structure DeferredProof where
  /-- The unproved declarations and axioms that the proof depends on, once computed. -/
  cache : IO.Ref (Option NameSet)
  verify : IO.CancelToken → IO NameSet

private initialize deferredProofs : EnvExtension (NameMap DeferredProof) ←
  registerEnvExtension (pure {}) (asyncMode := .local)

def DeferredProof.register (deferred : DeferredProof) (env : Environment) (name : Name) : Environment :=
  deferredProofs.modifyState env (·.insert name deferred)

def DeferredProof.force (deferred : DeferredProof) (cancel : IO.CancelToken) : IO NameSet := do
  if let some names ← deferred.cache.get then return names
  let names ← deferred.verify cancel
  deferred.cache.set names
  return names

/-- The environment before a proof, with a cache of each declaration's unproved dependencies. -/
structure BaseEnvironment where
  env : Environment
  /-- Declarations that count as unproved in any case, so that a theorem cannot be its own premise. -/
  forbidden : NameSet
  cache : IO.Ref (NameMap NameSet)
  /--
  If set, deferred proofs are elaborated on demand, which every suggestion requires. Otherwise an unverified one counts
  as proved, so that a search does not block on lemmas that it only tries.
  -/
  verifyToken : Option IO.CancelToken := none

def BaseEnvironment.new (env : Environment) (forbidden : NameSet := {}) : BaseIO BaseEnvironment :=
  return { env := env.setExporting false, forbidden, cache := ← IO.mkRef {} }

private def isStandardAxiom (name : Name) : Bool :=
  name == ``propext || name == ``Classical.choice || name == ``Quot.sound

private initialize unconditionalImports : IO.Ref (NameMap Bool) ← IO.mkRef {}

/--
Whether the imported `name` depends only on the standard axioms. The cache is global: a process has one set of imports.
-/
def isUnconditionalImport (name : Name) : CoreM Bool := do
  if let some isUnconditional := (← unconditionalImports.get).find? name then return isUnconditional
  let isUnconditional := (← collectAxioms name).all isStandardAxiom
  unconditionalImports.modify (·.insert name isUnconditional)
  return isUnconditional

def getTypeAndValue (info : ConstantInfo) : Array Expr :=
  #[info.type] ++ (info.value? (allowOpaque := true)).toArray

/-- The terms that define `info`. For an inductive type, they include the constructors of its mutual block. -/
private def getDefiningTerms (env : Environment) : ConstantInfo → Array Expr
  | .inductInfo info =>
    let constructors := (info.all.filterMap (isInductiveCore? env)).flatMap (·.ctors)
    (((info.all ++ constructors).filterMap (env.find? ·)).map (·.type)).toArray
  | info => getTypeAndValue info

/--
The unproved declarations and axioms that `name` depends on. Every deferred theorem counts as unproved. `ancestors` ends
the cycles of inductive types and of `unsafe` definitions.
-/
partial def BaseEnvironment.findUnproved (base : BaseEnvironment) (name : Name) (ancestors : NameSet := {}) :
    CoreM NameSet := do
  if ancestors.contains name then return {}
  if let some names := (← base.cache.get).find? name then return names
  let ownName := NameSet.empty.insert name
  if base.forbidden.contains name then return ownName
  let some info := base.env.find? name | return {}
  let imported := base.env.getModuleIdxFor? name
  -- The axioms of imports are precomputed, and a module cannot use a declaration of a later module.
  let beforeForbidden := base.forbidden.toList.all fun other =>
    (base.env.getModuleIdxFor? other).all fun later => imported.any (·.toNat < later.toNat)
  let mut names : NameSet := {}
  unless ← pure (imported.isSome && beforeForbidden) <&&> isUnconditionalImport name do
    let ancestors := ancestors ++ if let .inductInfo info := info then NameSet.ofList info.all else ownName
    for used in (getDefiningTerms base.env info).flatMap (·.getUsedConstants) do
      names := names ++ (← if used == ``sorryAx then pure ownName else base.findUnproved used ancestors)
    -- A theorem imported without its proof looks like an axiom too.
    if info matches .axiomInfo _ then
      unless (← collectAxioms name).all isStandardAxiom do names := names.insert name
  base.cache.modify (·.insert name names)
  return names

/-- Replaces each deferred theorem in `names` by the unproved dependencies of its proof. -/
def BaseEnvironment.resolveDeferred (base : BaseEnvironment) (names : NameSet) : IO NameSet :=
  names.toList.foldlM (init := {}) fun all name => do
    let some deferred := (deferredProofs.getState base.env).find? name | return all.insert name
    match base.verifyToken with
    | some cancel => return all ++ (← deferred.force cancel)
    | none => return all ++ (← deferred.cache.get).getD {}

/-- A `sorry` is identified by its label, which is invariant under abstraction and substitution. -/
private partial def collectSorryLabels (e : Expr) (found : Array Expr) : Array Expr :=
  let label (e : Expr) := if (isLabeledSorry? e).isSome then e.getArg! 2 else e
  let remaining := e.replace fun subterm =>
    if subterm.isAppOf ``sorryAx && found.contains (label subterm) then some (.sort .zero) else none
  match remaining.find? (·.isAppOf ``sorryAx) with
  | some subterm => collectSorryLabels remaining (found.push (label subterm))
  | none => found

/-- `e` and the values of its delayed assignments, since `instantiateMVars` stops at a binder with an open goal. -/
partial def getPartialTerms (e : Expr) : MetaM (Array Expr) := do
  let e ← instantiateMVars e
  let mut all := #[e]
  for mvarId in (e.collectMVars {}).result do
    if let some delayed ← getDelayedMVarAssignment? mvarId then
      all := all ++ (← getPartialTerms (.mvar delayed.mvarIdPending))
  return all

/-- Auxiliary lemmas that tactics added after `base` count as part of `terms`. -/
def BaseEnvironment.getDependencies (base : BaseEnvironment) (terms : Array Expr) : MetaM Dependencies := do
  let env := (← getEnv).setExporting false
  let mut dependencies : Dependencies := {}
  let mut pending := terms.toList
  let mut seen : NameSet := {}
  repeat
    let e :: rest := pending | break
    pending := rest
    for name in e.getUsedConstants do
      if name == ``sorryAx then
        dependencies := { dependencies with sorries := collectSorryLabels e dependencies.sorries }
      else if !seen.contains name then
        seen := seen.insert name
        if base.env.contains name then
          let unproved := dependencies.unproved ++ (← base.findUnproved name)
          dependencies := { dependencies with unproved, cited := dependencies.cited.push name }
        else if let some info := env.find? name then
          pending := (getTypeAndValue info).toList ++ pending
          if info matches .axiomInfo _ then
            dependencies := { dependencies with unproved := dependencies.unproved.insert name }
  return { dependencies with unproved := ← base.resolveDeferred dependencies.unproved }

/-- `e` with the values of the constants, such as auxiliary lemmas, that were added after `base`. -/
def BaseEnvironment.inlineNewConstants (base : BaseEnvironment) (e : Expr) : CoreM Expr :=
  Core.transform e fun e => do
    let .const name levels := e | return .continue
    let some info := (((← getEnv).setExporting false).find? name).filter fun _ => !base.env.contains name
      | return .done e
    let some value := info.value? (allowOpaque := true) | return .done e
    return .visit (value.instantiateLevelParams info.levelParams levels)

/-- The local context, without the auxiliary declarations that stand for recursive calls. -/
def getLocalVariables : MetaM (Array Expr) :=
  return (← getLCtx).foldl (init := #[]) fun all decl => if decl.isAuxDecl then all else all.push decl.toExpr

/-- A goal's statement: `target`, and the types and values in `lctx`. -/
def getStatementTerms (lctx : LocalContext) (target : Expr) : Array Expr :=
  lctx.foldl (init := #[target]) fun terms decl => terms.push decl.type ++ decl.value?.toArray

def BaseEnvironment.getStatementDependencies (base : BaseEnvironment) (lctx : LocalContext) (target : Expr) :
    MetaM Dependencies := do
  base.getDependencies (← (getStatementTerms lctx target).mapM instantiateMVars)

def Dependencies.subtract (proof statement : Dependencies) : Dependencies where
  sorries := proof.sorries.filter (!statement.sorries.contains ·)
  unproved := statement.unproved.toList.foldl (·.erase ·) proof.unproved
  cited := proof.cited

/-- `name` without its private prefix and auxiliary suffixes, and for an `example` without its namespace. -/
partial def getUserFacingName (name : Name) : Name :=
  let name := privateToUserName name
  if name matches .str _ "_example" then `_example
  else if name.isInternalDetail && !name.getPrefix.isAnonymous then getUserFacingName name.getPrefix else name

def isAuxiliary (name : Name) : Bool := getUserFacingName name != privateToUserName name

def Dependencies.getUnprovedNames (dependencies : Dependencies) : List String :=
  -- `native_decide` and `bv_decide` declare an axiom, named after the theorem that they are in.
  let printName (name : Name) :=
    if name.components.contains `_native then "native evaluation" else toString (getUserFacingName name)
  (dependencies.unproved.toList.map printName).eraseDups.mergeSort

end LspProver
