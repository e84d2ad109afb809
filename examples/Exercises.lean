/-! Some holes to try lsp-prover on. -/

theorem swap (p q : Prop) (h : p ∧ q) : q ∧ p := sorry

def total : List Nat → Nat
  | [] => 0
  | x :: xs => x + total xs

def totalFrom (start : Nat) : List Nat → Nat
  | [] => start
  | x :: xs => totalFrom (start + x) xs

theorem total_append (xs ys : List Nat) : total (xs ++ ys) = total xs + total ys := by
  sorry

theorem totalFrom_eq (start : Nat) (xs : List Nat) : totalFrom start xs = start + total xs := by
  sorry

inductive Halves : Nat → Prop
  | one : Halves 1
  | double {n} : Halves n → Halves (2 * n)

theorem Halves.power {n} (h : Halves n) : ∃ k, n = 2 ^ k := by
  sorry
