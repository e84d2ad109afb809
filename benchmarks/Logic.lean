/-! Exercises in logic, as part of the training data in `docs/learning.md`. None turns a conjunction round. -/

example : ∀ {p q : Prop}, p ∧ q → p := by intro p q h; exact h.1
example : ∀ {p q : Prop}, p ∧ q → q := by simp_all
example : ∀ {p q : Prop}, p → q → p ∧ q := by intros; constructor <;> assumption
example : ∀ {p q : Prop}, p ∨ q → q ∨ p := by grind
example : ∀ {p q : Prop}, p → p ∨ q := by intro p q h; exact Or.inl h
example : ∀ {p q : Prop}, q → p ∨ q := by simp_all
example : ∀ {p q : Prop}, p ∧ q → p ∨ q := by intros; simp_all
example : ∀ {p q : Prop}, (p → q) → ¬q → ¬p := by grind
example : ∀ {p q : Prop}, ¬(p ∨ q) → ¬p := by simp_all
example : ∀ {p q : Prop}, ¬p ∧ ¬q → ¬(p ∨ q) := by intros; simp_all
example : ∀ {p q : Prop}, (p ↔ q) → q → p := by intros; simp_all
example : ∀ {p q : Prop}, (p ↔ q) → (q ↔ p) := by grind
example : ∀ {p q : Prop}, p ∧ (p → q) → q := by grind
example : ∀ {p q : Prop}, p ∨ q → ¬p → q := by intros; simp_all
example : ∀ {p : Prop}, p → p ∧ p := by simp_all
example : ∀ {p : Prop}, p → ¬¬p := by intros; simp_all
example : ∀ {p q r : Prop}, (p ∧ q) ∧ r → p ∧ r := by simp_all
example : ∀ {p q r : Prop}, p ∧ (q ∨ r) → p ∧ q ∨ r := by grind
example : ∀ {p q r : Prop}, (p → q) → (q → r) → p → r := by intros; simp_all
example : ∀ {p q r : Prop}, (p ∧ q → r) → p → q → r := by grind
example (p q r : Prop) (h : p ∧ q) (k : r) : p ∧ r := by simp_all
example (p q r : Prop) (h : p ∧ q ∧ r) : q ∧ r := by exact h.2
example (p q : Prop) (h : p ∧ ¬p) : q := by simp_all
example (p q r : Prop) (h : p ∨ q) (k : ¬q) : p ∨ r := by grind
