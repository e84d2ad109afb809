/-! Imperative programs with no invariant stated: early exits, `while`, and nested and consecutive loops. -/

def hasZero (a : Array Nat) : Bool := Id.run do
  for h : i in [0:a.size] do
    if a[i] = 0 then return true
  return false
example (a : Array Nat) : hasZero a ↔ ∃ i < a.size, a[i]! = 0 := by sorry

def firstNegative (a : Array Int) : Option Nat := Id.run do
  for i in 0...a.size do
    if a[i]! < 0 then return some i
  return none
example (a : Array Int) :
    match firstNegative a with
    | some i => i < a.size ∧ a[i]! < 0 ∧ ∀ k < i, 0 ≤ a[k]!
    | none => ∀ k < a.size, 0 ≤ a[k]! := by sorry

def allEven (l : List Nat) : Bool := Id.run do
  let mut ok := true
  for x in l do
    if x % 2 ≠ 0 then
      ok := false
      break
  return ok
example (l : List Nat) : allEven l ↔ ∀ x ∈ l, x % 2 = 0 := by sorry

def leadingZeros (a : Array Nat) : Nat := Id.run do
  let mut count := 0
  for x in a do
    if x ≠ 0 then break
    count := count + 1
  return count
example (a : Array Nat) :
    (∀ k < leadingZeros a, a[k]! = 0) ∧ (leadingZeros a < a.size → a[leadingZeros a]! ≠ 0) := by sorry

def countPositive (l : List Int) : Nat := Id.run do
  let mut count := 0
  for x in l do
    if x ≤ 0 then continue
    count := count + 1
  return count
example (l : List Int) : countPositive l = l.countP (0 < ·) := by sorry

def squares (n : Nat) : Array Nat := Id.run do
  let mut result := #[]
  for i in [0:n] do
    result := result.push (i * i)
  return result
example (n : Nat) : (squares n).size = n ∧ ∀ k < n, (squares n)[k]! = k * k := by sorry

def triangle (n : Nat) : Nat := Id.run do
  let mut sum := 0
  let mut i := 0
  while i < n do
    i := i + 1
    sum := sum + i
  return sum
example (n : Nat) : 2 * triangle n = n * (n + 1) := by sorry

def root (n : Nat) : Nat := Id.run do
  let mut r := 0
  while (r + 1) * (r + 1) ≤ n do
    r := r + 1
  return r
example (n : Nat) : root n * root n ≤ n ∧ n < (root n + 1) * (root n + 1) := by sorry

def divide (a b : Nat) : Nat × Nat := Id.run do
  let mut q := 0
  let mut r := a
  while b ≤ r do
    r := r - b
    q := q + 1
  return (q, r)
example (a b : Nat) (h : 0 < b) : (divide a b).1 * b + (divide a b).2 = a ∧ (divide a b).2 < b := by sorry

def factorial : Nat → Nat | 0 => 1 | n + 1 => (n + 1) * factorial n
def countDown (n : Nat) : Nat := Id.run do
  let mut product := 1
  let mut i := n
  while i > 0 do
    product := product * i
    i := i - 1
  return product
example (n : Nat) : countDown n = factorial n := by sorry

def lowerBound (a : Array Int) (key : Int) : Nat := Id.run do
  let mut lo := 0
  let mut hi := a.size
  while lo < hi do
    let mid := (lo + hi) / 2
    if a[mid]! < key then lo := mid + 1 else hi := mid
  return lo
example (a : Array Int) (key : Int) (h : a.toList.Pairwise (· ≤ ·)) :
    ∀ k < a.size, (k < lowerBound a key ↔ a[k]! < key) := by sorry

def indexOf (a : Array Nat) (key : Nat) : Option Nat := Id.run do
  let mut i := 0
  while i < a.size do
    if a[i]! = key then return some i
    i := i + 1
  return none
example (a : Array Nat) (key : Nat) : indexOf a key = none ↔ ∀ k < a.size, a[k]! ≠ key := by sorry

def intersects (a b : List Nat) : Bool := Id.run do
  for x in a do
    for y in b do
      if x = y then return true
  return false
example (a b : List Nat) : intersects a b ↔ ∃ x ∈ a, x ∈ b := by sorry

def hasDuplicate (a : Array Nat) : Bool := Id.run do
  for i in [0:a.size] do
    for j in [0:i] do
      if a[i]! = a[j]! then return true
  return false
example (a : Array Nat) : hasDuplicate a = false ↔ ∀ i < a.size, ∀ j < i, a[i]! ≠ a[j]! := by sorry

def multiply (m n : Nat) : Nat := Id.run do
  let mut total := 0
  for _ in [0:m] do
    for _ in [0:n] do
      total := total + 1
  return total
example (m n : Nat) : multiply m n = m * n := by sorry

def addLengths (a b : List Nat) : Nat := Id.run do
  let mut total := 0
  for _ in a do
    total := total + 1
  for x in b do
    if x = 0 then break
    total := total + 1
  return total
example (a b : List Nat) : addLengths a b ≤ a.length + b.length := by sorry

def hasPair (a : Array Nat) (total : Nat) : Bool := outer 0
where
  inner (i j : Nat) : Bool := if j < a.size then if a[i]! + a[j]! = total then true else inner i (j + 1) else false
  outer (i : Nat) : Bool := if i < a.size then if inner i 0 then true else outer (i + 1) else false
example (a : Array Nat) (total : Nat) :
    hasPair a total ↔ ∃ i < a.size, ∃ j < a.size, a[i]! + a[j]! = total := by sorry
