import LspProver.Refute.Limits

/-! Evaluation by the kernel, so that none of the user's compiled code runs. -/
open Lean Meta

namespace LspProver.Refute

def isMathlibConstant (env : Environment) (name : Name) : Bool := (getModule? env name).any (·.getRoot == `Mathlib)

def isLibraryConstant (env : Environment) (name : Name) : Bool :=
  (getModule? env name).any ([`Init, `Std, `Lean, `Batteries, `Mathlib].contains ·.getRoot)

/-- The definitions outside the libraries on which `e` depends, nearest first. -/
def collectOwnDefinitions (e : Expr) : CoreM (Array Name) := do
  let (env, maxCount) := (← getEnv, (← getLimits).maxDefinitionCount)
  let add (found : Array Name) (e : Expr) := found ++ e.getUsedConstants.filter fun name =>
    !isLibraryConstant env name && !found.contains name && env.find? name matches some (.defnInfo _)
  let mut found := add #[] e
  for index in [0:maxCount] do
    let some value := found[index]? >>= env.find? >>= (·.value?) | break
    found := add found value
  return found.extract 0 maxCount

def containsReal (e : Expr) : Bool := (e.find? (·.isConstOf `Real)).isSome

/-- `none` if `act` fails, or exceeds the limit for one instance, unification or application. -/
def tryElaborate? (act : MetaM α) : MetaM (Option α) := withLimit (·.elaborationHeartbeats) none (some <$> act)

def findInstance? (type : Expr) : MetaM (Option Expr) :=
  withLimit (·.elaborationHeartbeats) none do return (← trySynthInstance type).toOption

def findDecidableEq? (type : Expr) : MetaM (Option Expr) := do
  (← tryElaborate? (mkAppM ``DecidableEq #[type])).bindM findInstance?

/-- A placeholder proof of `p` during testing. -/
def mkAssumedProof (p : Expr) : Expr := mkApp2 (mkConst ``sorryAx [.zero]) p (toExpr false)

/-- A proposition that reduces to `p`, in which the instance `decision` survives substitution. -/
def mkMarker (p decision : Expr) : Expr :=
  mkApp4 (mkConst ``Function.const [1, 1]) (.sort .zero) (mkApp (mkConst ``Decidable) p) p decision

def getDecidable? (p : Expr) : Option (Expr × Expr) :=
  if p.isAppOfArity ``Function.const 4 && (p.getArg! 1).isAppOf ``Decidable then some (p.getArg! 2, p.appArg!) else none

def removeMarker (p : Expr) : Expr := ((getDecidable? p).map (·.1)).getD p

/-- Marks `p` with its `Decidable` instance, unless that is classical, as all instances for reals are. -/
def attachDecidable (p : Expr) : MetaM (Option Expr) := withLimit (·.elaborationHeartbeats) none do
  if containsReal p then return none
  let .some decision ← trySynthInstance (mkApp (mkConst ``Decidable) p) | return none
  return if decision.isAppOf ``Classical.propDecidable then none else some (mkMarker p decision)

private def checkInKernel (type value : Expr) (heartbeatLimit : Nat) : MetaM (Except Kernel.Exception Unit) := do
  let options := maxHeartbeats.set {} ((← IO.getNumHeartbeats) / 1000 + heartbeatLimit)
  let options := maxRecDepth.set options (← getLimits).maxKernelDepth
  let declaration := Declaration.thmDecl { name := `_accepted, levelParams := [], type, value }
  return discard (← addKernelDeclaration (← getEnv).toKernelEnv options declaration)

def isAcceptedByKernel (type value : Expr) (heartbeatLimit : Nat) : MetaM Bool :=
  return (← checkInKernel type value heartbeatLimit) matches .ok _

private def mkBoolRefl (value : Bool) : Expr := mkApp2 (mkConst ``Eq.refl [1]) (mkConst ``Bool) (toExpr value)

/--
`none` if reduction is stuck or exceeds its limit. Unlike `Kernel.whnf`, a type check can be limited and cancelled.
-/
def decideInKernel (p decision : Expr) (heartbeatLimit : Nat) : MetaM (Option Bool) := do
  let actual := mkApp2 (mkConst ``Decidable.decide) p decision
  for expected in [true, false] do
    let equation := mkApp3 (mkConst ``Eq [1]) (mkConst ``Bool) actual (toExpr expected)
    match ← checkInKernel equation (mkBoolRefl expected) heartbeatLimit with
    | .ok _ => return expected
    | .error (.declTypeMismatch ..) => continue
    | .error _ => break
  return none

/-- The proof of `p`, if `decision` reduces to `isTrue`. -/
def mkDecideProofFrom (p decision : Expr) : Expr := mkApp3 (mkConst ``of_decide_eq_true) p decision (mkBoolRefl true)

/-- Reduces `e` to constructors and literals where possible. -/
partial def normalizeValue (e : Expr) : MetaM Expr := do
  if (← isProof e) || (← isTypeFormer e) then return e
  let type ← inferType e
  if type.isConstOf `Real || type.isConstOf ``Rat then return e
  let value ← withTransparency .all (whnf e)
  if let .lit (.natVal n) := value then return mkNatLit n
  if value.isLit || type.isConstOf ``String then return if value.isLit then value else e
  let some (constructor, args) ← constructorApp? value | return e
  let args ← args.mapIdxM fun index arg => if index < constructor.numParams then pure arg else normalizeValue arg
  if constructor.induct == ``Nat then
    let some predecessor := args[0]? | return mkNatLit 0
    return (predecessor.nat?.map (mkNatLit <| · + 1)).getD e
  return mkAppN value.getAppFn args

end LspProver.Refute
