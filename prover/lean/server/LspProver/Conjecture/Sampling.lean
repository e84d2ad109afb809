import LspProver.Conjecture.Interpreter

/-! Seeded random values for variables, such that the hypotheses among them hold. A type variable becomes `Nat`. -/
open Lean Meta

namespace LspProver.Conjecture

/-- A number below `bound`. -/
def drawNat (bound : Nat) : EvalM Nat := modifyGet fun state =>
  let (n, random) := randNat state.random 0 (bound - 1)
  (n, { state with random })

def drawElement [Inhabited α] (elements : Array α) : EvalM α := return elements[← drawNat elements.size]!

/-- Replaces each type variable by `Nat`. -/
def specializeType (type : Expr) : MetaM Expr := do
  let variables ← (collectFVars {} type).fvarIds.filterM fun id => return (← id.getType).isSort
  return type.replaceFVars (variables.map .fvar) (variables.map fun _ => mkConst ``Nat)

/-- Fails for an indexed family, and for a constructor with a dependent field. -/
private def getConstructors (type : Expr) : EvalM (Array (Name × Array Expr)) := do
  if let some cached := (← get).constructors[type]? then return cached
  let info ← getConstInfoInduct (type.getAppFn.constName?.getD .anonymous)
  let constructors ← info.ctors.toArray.mapM fun name => do
    forallTelescope (← instantiateForall (← getConstInfo name).type type.getAppArgs) fun fields _ => do
      let types ← fields.mapM (inferType ·)
      if info.numIndices > 0 || types.any (·.hasAnyFVar (fields.contains <| .fvar ·)) then
        throwError "The type {type} is dependent"
      return (name, ← types.mapM (whnfD ·))
  modify fun state => { state with constructors := state.constructors.insert type constructors }
  return constructors

/-- A value of the monomorphic `type`, with at most `size` nested constructors of that type. -/
partial def drawValue (type : Expr) (size : Nat) : EvalM Value := withIncRecDepth do
  if type.isProp then return .truth ((← drawNat 2) == 0)
  if let .forallE _ _ range _ := type then return .table (← (Array.range 5).mapM fun _ => drawValue range 2)
  match_expr type with
  | Nat => return .nat (← drawNat (2 * size + 1))
  | Int => return .int ((← drawNat (2 + (← drawNat (size + 3))) : Nat) - 1)
  | Char => return (← evaluate [] (toExpr (← drawElement (← get).characters))).getD .erased
  | String => return .data ``String #[← drawValue (mkApp (mkConst ``List [0]) (mkConst ``Char)) size]
  | Std.DHashMap key value _ _ =>
    let entry := mkApp2 (mkConst ``Prod [0, 0]) key (value.beta #[key])
    let entries := (← drawValue (mkApp (mkConst ``List [0]) entry) size).getElements
    let distinct := entries.eraseDupsBy fun | .data _ a, .data _ b => a[0]? == b[0]? | _, _ => false
    return .data ``PLift.up #[.ofList distinct]
  | _ =>
    let all ← getConstructors (← if type.isConst then whnfD type else whnfR type)
    let countRecursive (fields : Array Expr) :=
      fields.countP fun field => (field.find? (·.getAppFn.constName? == type.getAppFn.constName?)).isSome
    let (recursive, base) := all.partition (countRecursive ·.2 > 0)
    let isBase := recursive.isEmpty || size == 0 || (← drawNat (size + 3)) == 0
    let choices := if isBase && !base.isEmpty then base else recursive
    if choices.isEmpty then throwError "The type {type} is empty"
    let (name, fields) ← drawElement choices
    .data name <$> fields.mapM fun field => drawValue field <|
      if countRecursive #[field] > 0 then (if countRecursive fields > 1 then min 2 (size - 1) else size - 1)
      else if all.size == 1 then size else min 2 (size + 1)

/-- A value near `value`: one number changes by one, or one element of a list is dropped, added or moved. -/
partial def perturbValue (value : Value) : EvalM Value := do
  match value with
  | .nat n => return .nat (if n == 0 || (← drawNat 2) == 0 then n + 1 else n - 1)
  | .int n => return .int (if (← drawNat 2) == 0 then n + 1 else n - 1)
  | .data ``List.cons #[head, tail] =>
    match ← drawNat 7 with
    | 0 => return tail
    | 3 => return .ofList (tail.getElements ++ [head])
    | 1 | 2 => return .data ``List.cons #[← perturbValue head, tail]
    | _ =>
      return .data ``List.cons #[head, ← if tail.getElements.isEmpty then pure (.ofList [head]) else perturbValue tail]
  | .data name fields =>
    let index ← drawNat fields.size
    .data name <$> fields.modifyM index perturbValue
  | _ => return value

partial def splitConjunction (e : Expr) : Array Expr := match e.cleanupAnnotations.and? with
  | some (left, right) => splitConjunction left ++ splitConjunction right
  | none => #[e.cleanupAnnotations]

/-- The free variables of `terms`, with their dependencies, in the order of the context. -/
def collectVariables (terms : Array Expr) : MetaM (Array Expr) := do
  let used ← (terms.foldl collectFVars {}).addDependencies
  -- `addDependencies` follows only the declarations' types and values, so `used` is a subset of the context.
  return (← getLCtx).getFVars.filter (used.fvarSet.contains ·.fvarId!)

private inductive Binder where
  | fixed (id : FVarId) (value : Value)
  | random (id : FVarId) (type : Expr)
  | hypothesis (id : FVarId) (statement : Expr)

private def classifyBinder (x : Expr) : MetaM Binder := do
  let decl ← x.fvarId!.getDecl
  let type ← instantiateMVars decl.type
  if ← isProp type then return .hypothesis decl.fvarId type
  if let some value := decl.value? (allowNondep := true) then
    return .fixed decl.fvarId (.code (← instantiateMVars value))
  if type.isSort && !type.isProp then return .fixed decl.fvarId (.code (mkConst ``Nat))
  let type ← specializeType type
  if (← isClass? type).isNone then return .random decl.fvarId type
  return .fixed decl.fvarId
    (.code (← synthInstance (type.replaceLevel fun level => if level.isParam then some 0 else none)))

/-- Sorts each list of numbers in `value`, and removes its duplicates if `isStrict`. -/
private partial def sortLists (isStrict : Bool) (value : Value) : Value := match value with
  | .data ``List.cons _ =>
    let getKey : Value → Int | .nat n => n | .int n => n | _ => 0
    let sorted := value.getElements.mergeSort (getKey · ≤ getKey ·)
    .ofList (if isStrict then sorted.eraseReps else sorted)
  | .data name fields => .data name (fields.map (sortLists isStrict))
  | _ => value

/-- Changes one variable of `assignment` for each conjunct of `hypothesis` that is a false equation and defines it. -/
def solveEquations (assignment : Assignment) (hypothesis : Expr) (isFixed : Expr → Bool := fun _ => false) :
    EvalM Assignment :=
  (splitConjunction hypothesis).foldlM (init := assignment) fun assignment conjunct => do
    let some (_, left, right) := conjunct.eq? | return assignment
    for (side, other) in [(left, right), (right, left)] do
      let (x, other) :=
        if side.isAppOfArity ``Array.toList 2 then (side.appArg!, mkApp2 (mkConst ``Array.mk) side other)
        else (side, other)
      let .fvar id := x | continue
      if isFixed x || x.occurs other || (← id.isLetVar true) then continue
      let some value ← evaluate assignment other | continue
      return assignment.map fun (key, old) => (key, if key == id then value else old)
    return assignment

/--
Up to `count` distinct assignments to `variables`, with sizes up to `maxSize`. A hypothesis that cannot be evaluated
is ignored, so that it can only make a conjecture fail its test.
-/
def drawAssignments (variables : Array Expr) (count maxSize : Nat) : EvalM (Array Assignment) := do
  let binders ← variables.mapM (classifyBinder ·)
  let isRefuted (assignment : Assignment) (statement : Expr) :=
    (· == some false) <$> evaluateProposition assignment statement
  let draw (size : Nat) (adjust : Value → Value) : EvalM (Option Assignment) := do
    let mut (assignment, assumed) := (([] : Assignment), (#[] : Array Expr))
    for binder in binders do
      match binder with
      | .fixed id value => assignment := (id, value) :: assignment
      | .random id type => assignment := (id, adjust (← drawValue type size)) :: assignment
      | .hypothesis id statement =>
        assumed := assumed.push statement
        if ← isRefuted assignment statement then
          let solved ← solveEquations assignment statement
          if ← pure (solved == assignment) <||> assumed.anyM (isRefuted solved) then return none
          assignment := solved
        assignment := (id, .erased) :: assignment
    return assignment
  let mut found := #[]
  for index in [0:count] do
    for attempt in [0:30] do
      -- A long random list is seldom sorted, which many preconditions require.
      let adjust := if attempt % 4 == 3 then sortLists (attempt % 8 == 7) else id
      if let some assignment := (← draw (maxSize - index % maxSize) adjust).filter (!found.contains ·) then
        found := found.push assignment
        break
  return found

/-- Whether `proposition` evaluates to true for most of `assignments`, and to false for none. -/
def holdsFor (assignments : Array Assignment) (proposition : Expr) : EvalM Bool := do
  let mut unknownCount := 0
  for assignment in assignments do
    match ← evaluateProposition assignment proposition with
    | some true => pure ()
    | some false => return false
    | none => unknownCount := unknownCount + 1
    if unknownCount > assignments.size / 8 then return false
  return !assignments.isEmpty

end LspProver.Conjecture
