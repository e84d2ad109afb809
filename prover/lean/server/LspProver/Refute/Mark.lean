import LspProver.Refute.Ranges

/-!
Builds `Decidable` instances once for all tests of a statement. Unlike instance synthesis, it unfolds definitions,
enters `match` and finds the ranges of quantifiers.
-/
open Lean Meta

namespace LspProver.Refute

/-- `evaluateComparison` is faster than the kernel, so an arithmetic formula needs no instance. -/
private def unmarkArithmetic (marked : Expr) : Expr :=
  if isArithmetic (removeMarker marked) then removeMarker marked else marked

/-- Whether `p` is a membership in a collection whose elements `getElements` can list. -/
def isCollectionMembership (p : Expr) : Bool := p.isAppOfArity ``Membership.mem 5 && isCollectionType (p.getArg! 1)

private def mkQuantifier (isUniversal : Bool) (domain predicate : Expr) : MetaM Expr := do
  if isUniversal then return .forallE `x domain (predicate.beta #[.bvar 0]) .default
  return mkApp2 (mkConst ``Exists [← getLevel domain]) domain predicate

private def decideQuantifier? (isUniversal isVerified : Bool) (p predicate decisions : Expr) : MetaM (Option Expr) := do
  let domain := predicate.bindingDomain!
  let synthesize (p : Expr) := return ((← attachDecidable p).bind getDecidable?).map (·.2)
  if let some range ← findRange? isUniversal predicate then
    if let some decision ← decideOnRange? isUniversal isVerified p predicate decisions range then return decision
    return ← synthesize p
  if isNumberType domain then return none
  -- An instance for a finite `domain` needs only that some predicate is decidable.
  withLocalDeclD `q (← mkArrow domain (.sort .zero)) fun q => do
    let type := Expr.forallE `x domain (mkApp (mkConst ``Decidable) (mkApp q (.bvar 0))) .default
    withLocalDecl `decisions .instImplicit type fun localInstance => do
      let some decision ← synthesize (← mkQuantifier isUniversal domain q) | synthesize p
      return decision.replaceFVars #[q, localInstance] #[predicate, decisions]

/-- A function into `Prop`, with a marked body. -/
private structure MarkedPredicate where
  marked : Expr
  /-- The function without markers, and the function into its instances. -/
  decided? : Option (Expr × Expr)
  deriving Inhabited

mutual

private partial def markPredicate (isVerified : Bool) (depth : Nat) (predicate : Expr) : MetaM MarkedPredicate := do
  let predicate ← if predicate.isLambda then pure predicate else etaExpand predicate
  lambdaTelescope predicate fun xs body => do
    let marked ← markFormula isVerified depth body
    let decided? ← (getDecidable? marked).mapM fun (p, decision) =>
      return (← mkLambdaFVars xs p, ← mkLambdaFVars xs decision)
    return { marked := ← mkLambdaFVars xs (unmarkArithmetic marked), decided? }

private partial def markQuantifier (isVerified : Bool) (depth : Nat) (isUniversal : Bool) (domain body : Expr) :
    MetaM Expr := do
  let isGuard ← isProp domain
  let markedDomain ← if isGuard then markFormula isVerified depth domain else pure domain
  let domain := removeMarker markedDomain
  let { marked, decided? } ← markPredicate isVerified depth (.lam `x domain body .default)
  if let some (predicate, decisions) := decided? then
    let p ← mkQuantifier isUniversal domain predicate
    let name := if isUniversal then ``forall_prop_decidable else ``exists_prop_decidable
    let decision? ← if !isGuard then decideQuantifier? isUniversal isVerified p predicate decisions
      else pure <| (getDecidable? markedDomain).map fun (_, guard) =>
        mkApp4 (mkConst name) domain predicate guard decisions
    if let some decision := decision? then return mkMarker p decision
  mkQuantifier isUniversal (unmarkArithmetic markedDomain) marked

/-- The result matches into pairs of a proposition and its instance, so it equals `application` only when closed. -/
private partial def markMatch (isVerified : Bool) (depth : Nat) (application : MatcherApp) : MetaM Expr := do
  let alternatives ← application.alts.mapM (markPredicate isVerified depth)
  let some decided := alternatives.mapM MarkedPredicate.decided?
    | return { application with alts := alternatives.map MarkedPredicate.marked }.toExpr
  let applyToPair (name : Name) := mkApp2 (mkConst name [1, 1]) (.sort .zero) (mkConst ``Decidable)
  let motive ← lambdaTelescope application.motive fun xs _ => mkLambdaFVars xs (applyToPair ``PSigma)
  let alts ← decided.mapM fun (predicate, decisions) => lambdaTelescope predicate fun xs p =>
    mkLambdaFVars xs (mkApp2 (applyToPair ``PSigma.mk) p (decisions.beta xs))
  let pair := { application with motive, alts }.toExpr
  return mkMarker (mkApp (applyToPair ``PSigma.fst) pair) (mkApp (applyToPair ``PSigma.snd) pair)

private partial def markFormula (isVerified : Bool) (depth : Nat) (p : Expr) : MetaM Expr := do
  let p := p.cleanupAnnotations.headBeta
  let args := p.getAppArgs
  if let .letE _ _ value body _ := p then return ← markFormula isVerified depth (body.instantiate1 value)
  if let .forallE _ domain body _ := p then return ← markQuantifier isVerified depth true domain body
  if p.isAppOfArity ``Exists 2 then return ← markQuantifier isVerified depth false args[0]! (args[1]!.beta #[.bvar 0])
  let head := p.getAppFn.constName?.getD .anonymous
  let connectives :=
    [(``And, ``instDecidableAnd), (``Or, ``instDecidableOr), (``Iff, ``instDecidableIff), (``Not, ``instDecidableNot)]
  if let some name := connectives.lookup head then
    let marked ← args.mapM (markFormula isVerified depth)
    let some decided := marked.mapM getDecidable? | return mkAppN p.getAppFn (marked.map unmarkArithmetic)
    let (operands, decisions) := decided.unzip
    return mkMarker (mkAppN p.getAppFn operands) (mkAppN (mkConst name) (operands ++ decisions))
  if p.isAppOfArity ``ite 5 || p.isAppOfArity ``dite 5 then
    let branches ← (args.extract 3).mapM (markPredicate isVerified depth)
    let some decided := (branches.mapM MarkedPredicate.decided?).filter fun _ => !containsReal args[1]!
      | return mkAppN (p.getBoundedAppFn 2) (branches.map MarkedPredicate.marked)
    let (operands, decisions) := decided.unzip
    let name := if head == ``ite then ``instDecidableIte else ``instDecidableDite
    return mkMarker (mkAppN (p.getBoundedAppFn 2) operands)
      (mkAppN (mkConst name) (#[args[1]!] ++ operands ++ #[args[2]!] ++ decisions))
  if let some application := (← matchMatcherApp? p).filter (·.remaining.isEmpty) then
    return ← markMatch isVerified depth application
  let comparison? := getComparison? p
  if !isVerified && comparison?.any (isDenseType ·.type) then return p
  if let some marked ← attachDecidable p then return marked
  if depth ≥ (← getLimits).maxMarkingDepth || comparison?.isSome || isCollectionMembership p then return p
  let some unfolded ← withLimit (·.unfoldingHeartbeats) none (unfoldDefinition? p) | return p
  markFormula isVerified (depth + 1) unfolded

end

/-- Attaches an instance to each maximal decidable subformula of `p`. The instances may contain placeholder proofs. -/
def markDecidable (p : Expr) : MetaM Expr :=
  if isArithmetic p then pure p else unmarkArithmetic <$> markFormula false 0 p

/-- Like `markDecidable`, but with complete proofs, and with instances for arithmetic too. -/
def markVerified (p : Expr) : MetaM Expr := markFormula true 0 p

end LspProver.Refute
