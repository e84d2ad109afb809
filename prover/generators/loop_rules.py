"""The Hoare rules for the loops of a `do` block in `Id`, as tactics that state and prove them.

Lean's core has such rules only in `Std.Do`, which most files do not import. Each alternative has its own line, since
long lines of a script are wrapped, and Lean requires alternatives to be aligned.
"""

_LIST_RULE = """\
have list_rule {α β : Type} {xs : List α} {init : β} {body} {post : β → Prop}
    (inv : List α → β → Prop) (start : inv [] init)
    (step : ∀ pre x rest s h, xs = pre ++ x :: rest → inv pre s →
      match Id.run (body x h s) with
      | .yield t => inv (pre ++ [x]) t
      | .done t => post t)
    (exit : ∀ s, inv xs s → post s) : ∀ r, Id.run (forIn' xs init body) = r → post r := by
  rintro _ rfl
  induction xs generalizing init inv with
  | nil => exact exit _ start
  | cons x xs ih =>
    have next := step [] x xs init List.mem_cons_self rfl start
    rw [List.forIn'_cons, Id.run_bind]
    split at next <;> rename_i h <;> rw [h]
    · exact ih (inv <| x :: ·) next
        (fun pre y rest s _ h => step (x :: pre) y rest s _ (h ▸ rfl)) exit
    · exact next"""
_RANGE_RULE = """\
have range_rule {β : Type} {lo n : Nat} {init : β} {body} {post : β → Prop}
    (inv : Nat → β → Prop) (start : inv lo init)
    (step : ∀ i s h, lo ≤ i → i < lo + n → inv i s →
      match Id.run (body i h s) with
      | .yield t => inv (i + 1) t
      | .done t => post t)
    (exit : ∀ s, inv (lo + n) s → post s) :
    ∀ r, Id.run (forIn' (List.range' lo n) init body) = r → post r := by
  rintro _ rfl
  induction n generalizing lo init with
  | zero => exact exit _ start
  | succ n ih =>
    have next := step lo init List.mem_cons_self (by omega) (by omega) start
    simp only [List.range'_succ, List.forIn'_cons, Id.run_bind]
    rw [← Nat.succ_add_eq_add_succ] at exit
    split at next <;> rename_i h <;> rw [h]
    · exact ih next (fun i s _ _ _ => step i s _ (by omega) (by omega)) exit
    · exact next"""
_WHILE_RULE = """\
have while_rule {β : Type} {init : β} {body} {post : β → Prop}
    (inv : β → Prop) (variant : β → Nat) (start : inv init)
    (step : ∀ s, inv s →
      match Id.run (body () s) with
      | .yield t => inv t ∧ variant t < variant s
      | .done t => post t) :
    ∀ r, Id.run (Lean.Loop.forIn .mk init body) = r → post r := by
  rintro _ rfl
  induction init using (invImage variant Nat.lt_wfRel).wf.induction with
  | _ s ih =>
    have next := step s start
    rw [Lean.Loop.forIn_eq_of_monadTail, Id.run_bind]
    split at next <;> rename_i h <;> rw [h]
    · exact ih _ next.2 next.1
    · exact next"""

#: By the kind of loop. Each is named `KIND_rule`, and leaves the goals for the start, an iteration and the exit.
LOOP_RULES = {"list": _LIST_RULE, "range": _RANGE_RULE, "while": _WHILE_RULE}
