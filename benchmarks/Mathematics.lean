import Mathlib.Algebra.BigOperators.Intervals
import Mathlib.Data.Nat.Prime.Basic
import Mathlib.Data.Real.Basic
import Mathlib.Data.Set.Function
import Mathlib.Data.Set.Lattice
import Mathlib.Tactic.Abel
import Mathlib.Tactic.Common
import Mathlib.Tactic.FieldSimp
import Mathlib.Tactic.Group
import Mathlib.Tactic.IntervalCases
import Mathlib.Tactic.Linarith
import Mathlib.Tactic.LinearCombination
import Mathlib.Tactic.NormNum
import Mathlib.Tactic.Positivity
import Mathlib.Tactic.Ring

/-! Steps of the kinds that a mathematician leaves in a sketch. The generators were tuned on them. -/
open Finset

theorem tangent_line (x : ℝ) : 6 * x ≤ x ^ 2 + 9 := by sorry
theorem cube_mean (a b : ℝ) (ha : 0 ≤ a) (hb : 0 ≤ b) : (a + b) ^ 3 ≤ 4 * (a ^ 3 + b ^ 3) := by sorry
theorem cauchy_three (a b c x y z : ℝ) :
    (a * x + b * y + c * z) ^ 2 ≤ (a ^ 2 + b ^ 2 + c ^ 2) * (x ^ 2 + y ^ 2 + z ^ 2) := by sorry
theorem circle_bound (a b : ℝ) (h : a ^ 2 + b ^ 2 = 1) : 3 * a + 4 * b ≤ 5 := by sorry
theorem le_of_sq_le (a b : ℝ) (hb : 0 < b) (h : a ^ 2 ≤ b ^ 2) : a ≤ b := by sorry
theorem product_bound (a b c : ℝ) (ha : 0 < a) (hb : 0 < b) (hc : 0 < c) :
    8 * a * b * c ≤ (a + b) * (b + c) * (c + a) := by sorry
theorem natural_squares (m n : ℕ) : 4 * m * n ≤ (m + n) ^ 2 := by sorry
theorem cube_root (x : ℝ) (h : x ^ 3 = 8) : x = 2 := by sorry

theorem ratio_sum (a b : ℝ) (ha : 0 < a) (hb : 0 < b) : 2 ≤ a / b + b / a := by sorry
theorem harmonic_mean (a b : ℝ) (ha : 0 < a) (hb : 0 < b) : 4 / (a + b) ≤ 1 / a + 1 / b := by sorry
theorem fraction_bound (x : ℝ) : x / (x ^ 2 + 1) ≤ 1 / 2 := by sorry
theorem mediant (x : ℝ) (hx : 1 < x) : (x + 1) / x < x / (x - 1) := by sorry
theorem reciprocal_step (n : ℕ) : (1 : ℝ) / (n + 2) < 1 / (n + 1) := by sorry

theorem cast_successor (m n : ℕ) (h : m < n) : (m : ℚ) + 1 ≤ n := by sorry
theorem cast_product (m n : ℤ) (h : (m : ℝ) * n = 6) : n * m = 6 := by sorry
theorem cast_difference (m n : ℕ) (h : n ≤ m) : ((m - n : ℕ) : ℝ) * 2 = 2 * m - 2 * n := by sorry
theorem cast_solution (n : ℕ) (h : (n : ℚ) / 3 + 1 = 5) : n = 12 := by sorry

theorem sum_odd (n : ℕ) : ∑ i ∈ range n, (2 * i + 1) = n ^ 2 := by sorry
theorem sum_cubes (n : ℕ) : ∑ i ∈ range (n + 1), (i : ℚ) ^ 3 = (n * (n + 1) / 2) ^ 2 := by sorry
theorem sum_geometric (x : ℝ) (n : ℕ) : (1 - x) * ∑ i ∈ range n, x ^ i = 1 - x ^ n := by sorry
theorem product_telescope (n : ℕ) : ∏ i ∈ range n, (1 + 1 / (i + 1 : ℝ)) = n + 1 := by sorry
theorem sum_lower_bound (n : ℕ) (f : ℕ → ℝ) (h : ∀ i ∈ range n, 2 ≤ f i) : 2 * n ≤ ∑ i ∈ range n, f i := by sorry
theorem power_bound (n : ℕ) (h : 3 ≤ n) : 2 * n + 1 < 2 ^ n := by sorry
theorem power_inequality (x : ℝ) (hx : 0 ≤ x) (n : ℕ) : 1 + n * x ≤ (1 + x) ^ n := by sorry

theorem abs_product (x : ℝ) : |x ^ 2 - x| = |x| * |x - 1| := by sorry
theorem abs_close (x y a ε : ℝ) (hx : |x - a| < ε / 2) (hy : |y - a| < ε / 2) : |x - y| < ε := by sorry
theorem abs_square (x : ℝ) (h : |x| ≤ 2) : x ^ 2 ≤ 4 := by sorry

theorem three_dvd (m n : ℤ) (h : m ^ 2 = 3 * n) : 3 ∣ m := by sorry
theorem coprime_multiples (k n : ℕ) (h : n.Coprime (3 * k)) (hn : 3 ∣ n) : False := by sorry
theorem cube_residue (n : ℤ) : 6 ∣ n ^ 3 - n := by sorry
theorem odd_product (a b : ℤ) (ha : Odd a) (hb : Even b) : Odd (a ^ 2 + a * b) := by sorry
theorem small_factors (a b : ℕ) (h : a * b = 15) (ha : 1 < a) (hab : a < b) : a = 3 := by sorry
theorem small_divisor (d : ℕ) (h : d ∣ 10) (hd : 5 < d) : d = 10 := by sorry

theorem linear_root (a b : ℝ) (ha : 0 < a) : ∃ x, 2 * a * x + b = a := by sorry
theorem between (a b : ℝ) (h : a < b) : ∃ c, a < c ∧ c < b ∧ b - c = c - a := by sorry
theorem recurrence (f : ℕ → ℤ) (h0 : f 0 = 1) (h : ∀ n, f (n + 1) = 3 * f n - n) : f 4 = 63 := by sorry
theorem additive_zero (f : ℝ → ℝ) (h : ∀ x y, f (x + y) = f x + f y) (x : ℝ) : f (-x) = -f x := by sorry
theorem idempotent_ring {R : Type*} [Ring R] (h : ∀ x : R, x * x = x) (a : R) : -a = a := by sorry
theorem conjugate_inverse {G : Type*} [Group G] (a b : G) : (a * b * a⁻¹)⁻¹ = a * b⁻¹ * a⁻¹ := by sorry
theorem monotone_sum (a b c d : ℝ) (h : a ≤ b) (hc : 0 ≤ c) (ha : 0 ≤ a) : c * a ^ 3 + d ≤ c * b ^ 3 + d := by sorry
theorem image_preimage {α β : Type*} (f : α → β) (s : Set α) (t : Set β) : f '' (s ∩ f ⁻¹' t) ⊆ f '' s ∩ t := by sorry

@[ext] structure Dual where
  real : ℚ
  infinitesimal : ℚ
instance : Add Dual := ⟨fun u v ↦ ⟨u.real + v.real, u.infinitesimal + v.infinitesimal⟩⟩
instance : Mul Dual := ⟨fun u v ↦ ⟨u.real * v.real, u.real * v.infinitesimal + u.infinitesimal * v.real⟩⟩

theorem Dual.mul_comm (u v : Dual) : u * v = v * u := by sorry
theorem Dual.mul_add (u v w : Dual) : u * (v + w) = u * v + u * w := by sorry
