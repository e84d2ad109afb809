import LspProver.State

/-!
Instances that one request of a search has synthesized, for its later requests. With Mathlib, synthesis is most of the
cost of a `grind` that fails. Lean clears its own cache whenever it realizes a declaration, such as an equation lemma,
so the environment that has those declarations is kept too.

A cache is a stored state, and never changes. The request's `cacheIds` name those that it starts from, and the reply's
`cacheId` names the result. So the client decides what each request sees, and its cost does not depend on timing.
-/
open Lean Meta Elab

namespace LspProver

/-- The number of declarations that `env` adds to that of the hole, unless a tactic has added an auxiliary one. -/
private def countRealized? (state : ProofState) (env : Environment) : Option Nat :=
  let names := (getNewConstants state.base.env env).map (privateToUserName ·.name)
  let auxiliaryPrefix := privateToUserName state.scope.core.auxDeclNGen.namePrefix
  if names.any auxiliaryPrefix.isPrefixOf then none else some names.size

/-- Adds the entries that mean the same in every goal. Two tactics on one goal give their variables the same names. -/
private def mergeInstances (state : ProofState) (old new : SynthInstanceCache) : SynthInstanceCache :=
  let freshPrefix := state.scope.core.ngen.namePrefix.getRoot
  let isShared (e : Expr) := !e.hasMVar && !e.hasAnyFVar (·.name.getRoot == freshPrefix)
  if isSameObject old new then old else new.foldl (init := old) fun all key result =>
    if !all.contains key && isShared key.type && key.localInsts.all (isShared ·.fvar) && result.all (isShared ·.expr)
    then all.insert key result else all

private def mergeInto (cache : ProofState) (env : Environment) (instances : SynthInstanceCache) : ProofState :=
  let oldEnv := cache.scope.core.env
  let isWarmer := !isSameObject env oldEnv &&
    (countRealized? cache env).any ((countRealized? cache oldEnv).getD 0 ≤ ·)
  { cache with
    scope.core.env := if isWarmer then env else oldEnv, instances := mergeInstances cache cache.instances instances }

/-- Runs a tactic or a query with the request's cache, and adds to that even if it fails. -/
abbrev CachingRunner := {α : Type} → TermElabM α → TermElabM α

/-- `state` is the request's, with an `origin`. Without `cacheIds`, nothing is cached. -/
def Request.withSearchCache (request : Request) (state : ProofState) (act : CachingRunner → IO Json) : IO Json := do
  let some ids ← request.get? (List Nat) "cacheIds" | act id
  let stored ← ids.filterMapM fun id => Except.toOption <$> (ProofState.load id).toBaseIO
  let initial := stored.headD { state with scope.core.env := state.base.env }
  let cache ← IO.mkRef <| stored.tail.foldl (init := initial) fun all other =>
    mergeInto all other.scope.core.env other.instances
  let hasAuxiliary := (countRealized? state state.scope.core.env).isNone
  let reply ← act fun run => do
    let current ← cache.get
    unless hasAuxiliary do setEnv current.scope.core.env
    Meta.modifyCache ({ · with synthInstance := current.instances })
    try run finally cache.set (mergeInto current (← getEnv) (← getThe Meta.State).cache.synthInstance)
  return reply.setObjVal! "cacheId" (toJson (← (← cache.get).store))

end LspProver
