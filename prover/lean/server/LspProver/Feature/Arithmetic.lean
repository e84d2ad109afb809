import LspProver.Symbols

/-! `goal.arithmetic`: the equations and comparisons of a goal, as expression trees over atoms. -/
open Lean Meta

namespace LspProver.Feature.Arithmetic

private structure ReifyState where
  indices : Std.HashMap Expr Nat := {}
  atoms : Array Json := #[]
  carriers : Std.HashMap Expr Json := {}
  relations : Array Json := #[]
  /-- The term of each atom, by its index. -/
  terms : Array Expr := #[]
  /-- The number of nodes that may still be visited. -/
  remainingCount : Nat
  /-- The limit for one instance or one unfolding. -/
  maxStepHeartbeats : Nat

private abbrev ReifyM := StateRefT ReifyState MetaM

private def printTerm (e : Expr) : MetaM String := return (← ppExpr e).pretty 10000

private def describeCarrier (type : Expr) : ReifyM Json := do
  if let some known := (← get).carriers[type]? then return known
  let limit := (← get).maxStepHeartbeats
  let hasInstance (name : Name) : MetaM Bool := withHeartbeatLimit limit false do
    return (← synthInstance? (← mkAppM name #[type])).isSome
  let described := json% {
    text: $(← printTerm type), head: $(toString (type.getAppFn.constName?.getD .anonymous)),
    hasSubtraction: $(← hasInstance ``Neg), hasDivision: $(← hasInstance ``Inv) }
  modify fun state => { state with carriers := state.carriers.insert type described }
  return described

private def mkNode (operator : String) (operands : Array Json) : Json :=
  json% { operator: $operator, operands: $operands }

private def mkNumeral (value : Nat) : Json := json% { operator: "numeral", value: $value }

private def isCast (e : Expr) : Bool := [``Nat.cast, ``Int.cast, `Rat.cast].any (e.isAppOfArity · 3)

mutual
private partial def reify (e : Expr) : ReifyM Json := do
  let e := e.consumeMData.headBeta
  if (← get).remainingCount == 0 then throwError "The goal has more than `maxNodeCount` nodes"
  modify fun state => { state with remainingCount := state.remainingCount - 1 }
  let reifyOperation (operator : String) (operands : Array Expr) := mkNode operator <$> operands.mapM reify
  let hasOperation (type : Expr) (field : String) : ReifyM Bool :=
    return (← describeCarrier type).getObjValD field == true
  if let some value := e.nat? <|> e.rawNatLit? then return mkNumeral value
  match_expr e with
  | HAdd.hAdd _ _ _ _ a b => reifyOperation "+" #[a, b]
  | HMul.hMul _ _ _ _ a b => reifyOperation "*" #[a, b]
  | Neg.neg _ _ a => return mkNode "-" #[mkNumeral 0, ← reify a]
  | Inv.inv _ _ a => return mkNode "/" #[mkNumeral 1, ← reify a]
  | OfScientific.ofScientific _ _ mantissa isFraction exponent =>
    match mantissa.rawNatLit? <|> mantissa.nat?, exponent.rawNatLit? <|> exponent.nat? with
    | some m, some k =>
      let scale := mkNode "^" #[mkNumeral 10, mkNumeral k]
      return mkNode (if isFraction.isConstOf ``true then "/" else "*") #[mkNumeral m, scale]
    | _, _ => reifyAtom e
  | HSub.hSub type _ _ _ a b => if ← hasOperation type "hasSubtraction" then reifyOperation "-" #[a, b] else reifyAtom e
  | HDiv.hDiv type _ _ _ a b => if ← hasOperation type "hasDivision" then reifyOperation "/" #[a, b] else reifyAtom e
  | HPow.hPow _ type _ _ a b =>
    if type.isConstOf ``Nat && b.nat?.isSome then reifyOperation "^" #[a, b] else reifyAtom e
  | _ => reifyAtom e

/-- An atom's operands are its explicit arguments that are neither proofs, types nor functions. -/
private partial def reifyAtom (e : Expr) : ReifyM Json := do
  if let some index := (← get).indices[e]? then return json% { operator: "atom", value: $index }
  let type ← instantiateMVars (← inferType e)
  let explicit := (e.getAppArgs.zip (← getFunInfoNArgs e.getAppFn e.getAppNumArgs).paramInfo).filter (·.2.isExplicit)
  let arguments ← (explicit.map (·.1)).filterM fun argument => do
    return !(← isProof argument) && !(← isType argument) && !(← inferType argument).isForall
  let operands ← arguments.mapM reify
  let stx ← PrettyPrinter.delab e
  let mut text ← printTerm e
  if isCast e then
    text ← printTerm e.appArg!
    if e.appArg!.isApp then text := s!"({text} : {← printTerm (← inferType e.appArg!)})"
    text := s!"({text} : {← printTerm type})"
  else unless stx.raw.isIdent || stx.raw.isOfKind ``Parser.Term.app || e.isAppOf `abs do text := s!"({text})"
  let head ← if let .const name _ := e.getAppFn then pure (toString name) else printTerm e.getAppFn
  let atom := json% {
    text: $text, head: $head, operands: $operands, isVariable: $(e.isFVar), carrier: $(← describeCarrier type) }
  -- Two terms that differ only in how they write an instance are one atom.
  let atoms := (← get).atoms
  let known := if e.isFVar then none else atoms.idxOf? atom
  let index := known.getD atoms.size
  modify fun state => { state with
    indices := state.indices.insert e index, atoms := if known.isSome then atoms else atoms.push atom,
    terms := if known.isSome then state.terms else state.terms.push e }
  return json% { operator: "atom", value: $index }
end

private def matchRelation? (e : Expr) : Option (String × Expr × Expr × Expr) :=
  match_expr e with
  | Eq type a b => some ("=", type, a, b)
  | Ne type a b => some ("≠", type, a, b)
  | LE.le type _ a b => some ("≤", type, a, b)
  | LT.lt type _ a b => some ("<", type, a, b)
  | GE.ge type _ a b => some ("≤", type, b, a)
  | GT.gt type _ a b => some ("<", type, b, a)
  | Dvd.dvd type _ a b => some ("∣", type, a, b)
  | Not inner => inner.eq?.map fun (type, a, b) => ("≠", type, a, b)
  | _ => none

/-- Where a relation occurs. -/
private structure Position where
  role : String
  /-- For a fact, its proof. For a universal statement, the proof that its arguments follow. -/
  proof : String := ""
  /-- For each enclosing binder, its atom, or `null` for a premise. -/
  binders : Array Json := #[]

private partial def collectRelations (position : Position) (statement : Expr) : ReifyM Unit := do
  let statement := statement.cleanupAnnotations.headBeta
  let descend (suffix : String) (part : Expr) := match position.role with
    | "fact" => collectRelations { position with proof := position.proof ++ suffix } part
    | "condition" => collectRelations position part
    | _ => collectRelations { role := "other" } part
  if let some (operator, type, left, right) := matchRelation? statement then
    if type.isSort || type.isForall then return
    let relation := json% {
      role: $(position.role), proof: $(position.proof), binders: $(position.binders), operator: $operator,
      left: $(← reify left), right: $(← reify right), carrier: $(← describeCarrier type) }
    modify fun state => { state with relations := state.relations.push relation }
  if let some (left, right) := statement.and? then
    descend ".1" left
    descend ".2" right
  else if statement.isAppOfArity ``Or 2 || statement.isAppOfArity ``Iff 2 || statement.isAppOfArity ``Not 1 then
    statement.getAppArgs.forM (collectRelations { role := "other" })
  else if let .forallE name domain body binder := statement then
    unless binder.isExplicit && ["fact", "universal"].contains position.role do return
    withLocalDeclD name domain fun argument => do
      let entry ← if ← isProp domain then pure Json.null else (·.getObjValD "value") <$> reifyAtom argument
      collectRelations { position with role := "universal", binders := position.binders.push entry }
        (body.instantiate1 argument)
  else if ["target", "condition"].contains position.role then
    let unfolded ← withHeartbeatLimit (← get).maxStepHeartbeats statement (whnfD statement)
    let_expr Exists domain body := unfolded | return
    withLocalDeclD `witness domain fun witness => do
      let entry := (← reifyAtom witness).getObjValD "value"
      collectRelations { role := "condition", binders := position.binders.push entry } (body.beta #[witness])

/-- A proposition with its connectives. An application of one of `predicates` is an atom. -/
private partial def reifyFormula (predicates : Array String) (e : Expr) : ReifyM Json := do
  let e := e.cleanupAnnotations.headBeta
  let connect (operator : String) (parts : Array Expr) := mkNode operator <$> parts.mapM (reifyFormula predicates)
  let unknown := mkNode "unknown" #[]
  if let some (operator, type, left, right) := matchRelation? e then
    if type.isSort || type.isForall then return unknown
    return mkNode operator #[← reify left, ← reify right]
  if let .forallE name domain body binder := e then
    if e.isArrow && (← isProp domain) then return ← connect "→" #[domain, body]
    unless binder.isExplicit do return unknown
    return ← withLocalDeclD name domain fun argument =>
      return mkNode "∀" #[← reifyAtom argument, ← reifyFormula predicates (body.instantiate1 argument)]
  match_expr e with
  | And a b => connect "∧" #[a, b]
  | Or a b => connect "∨" #[a, b]
  | Iff a b => connect "↔" #[a, b]
  | Not a => connect "¬" #[a]
  | Exists domain predicate => withLocalDeclD `witness domain fun witness =>
    return mkNode "∃" #[← reifyAtom witness, ← reifyFormula predicates (predicate.beta #[witness])]
  | Membership.mem _ _ _ collection element => return mkNode "∈" #[← reify element, ← reify collection]
  | _ => if predicates.contains (toString (e.getAppFn.constName?.getD .anonymous)) then reifyAtom e else return unknown

/-- The bound variable and the body of each sum or product among the atoms. -/
private def reifySummands : ReifyM (Array Json) := do
  (← get).terms.zipIdx.filterMapM fun (term, index) => do
    unless [`Finset.sum, `Finset.prod].any (term.isAppOfArity · 5) do return none
    let .lam name domain body _ := term.appArg! | return none
    withLocalDeclD name domain fun argument => return some (json% {
      atomIndex: $index, binder: $(← reifyAtom argument), body: $(← reify (body.instantiate1 argument)) })

private def getArithmetic (request : Request) (goal : MVarId) : MetaM Json := do
  let predicates ← request.get (Array String) "predicates"
  let collect : ReifyM (Array Json × Array Json) := do
    let statements ← getStatements goal
    for (name, statement) in statements do
      collectRelations { role := if name.isEmpty then "target" else "fact", proof := name } statement
    unless ← request.get Bool "hasFormulas" do return (#[], #[])
    let formulas ← statements.mapM fun (name, statement) =>
      return json% { proof: $name, body: $(← reifyFormula predicates statement) }
    return (formulas, ← reifySummands)
  let ((formulas, summands), state) ← collect.run {
    remainingCount := ← request.get Nat "maxNodeCount", maxStepHeartbeats := ← request.get Nat "maxStepHeartbeats" }
  return json% { atoms: $(state.atoms), relations: $(state.relations), formulas: $formulas, summands: $summands }

def commands : Commands := [("goal.arithmetic", withFirstGoal getArithmetic)]

end LspProver.Feature.Arithmetic
