"""Certificates, for goals over Lean's own `Rat` and `Int`. tests/test_mathlib.py runs them through `linarith`."""

import random
import re

import pytest
import sympy

from prover.cancellation import CancellationToken
from prover.certificates.bounds import Range, find_obstruction, find_values
from prover.certificates.divisibility import find_divisors, find_gcd_multiple
from prover.certificates.equations import clear_denominators, find_linear_combination, find_vertex, solve_witnesses
from prover.certificates.expressions import format_expression
from prover.certificates.inequalities import find_certificate
from prover.certificates.roots import find_splits
from prover.certificates.sequences import Recurrence, solve_recurrence
from prover.lean.arithmetic import Expression
from tests.proving import load_file, open_solver, run_lean

VARIABLES = "(a b c : Rat) (m n : Nat) (i j : Int)"


@pytest.fixture(scope="module")
def get_arithmetic():
    with open_solver("") as file:

        def query(statement):
            file.update_text(f"example {VARIABLES} {statement} := by sorry")
            load_file(file)
            return file.buffer.lean.get_arithmetic(file.jobs[0].hole.goals[0], CancellationToken(), has_formulas=True)

        yield query


def parse(text):
    return sympy.expand(sympy.sympify(text))


def find_hints(arithmetic, *, is_thorough=False):
    certificate = find_certificate(arithmetic, "negation", CancellationToken(), is_thorough=is_thorough)
    return certificate and list(certificate.hints)


def create_term(generator, depth):
    if not depth:
        return generator.choice(["a", "b", "c", "2", "3"])
    left, right = create_term(generator, depth - 1), create_term(generator, generator.randrange(depth))
    return generator.choice([f"({left} {operator} {right})" for operator in "+-*/"] + [f"(-{left})", f"({left} ^ 2)"])


@pytest.mark.parametrize("seed", range(10))
def test_a_printed_expression_has_the_value_of_the_original(get_arithmetic, seed):
    term = create_term(random.Random(seed), 3)
    arithmetic = get_arithmetic(f": a = {term}")
    assert sympy.simplify(parse(format_expression(arithmetic, arithmetic.relations[0].right)) - parse(term)) == 0


@pytest.mark.parametrize("seed", range(10))
def test_an_expanded_sum_of_squares_gets_squares_that_add_up_to_it(get_arithmetic, seed):
    generator = random.Random(seed)
    bases = ["+".join(f"({generator.randint(-3, 3)})*{term}" for term in "abc1") for _ in range(1 + seed % 2)]
    polynomial = parse("+".join(f"({base})^2" for base in bases))
    hints = find_hints(get_arithmetic(f": 0 ≤ {str(polynomial).replace('**', '^')}"))
    squares = [1, *(parse(hint.removeprefix("sq_nonneg ")) ** 2 for hint in hints)]
    weights = sympy.symbols(f"w:{len(squares)}")
    difference = sympy.Poly(polynomial - sum(map(sympy.Mul, weights, squares, strict=True)), *sympy.symbols("a b c"))
    (solution,) = sympy.linsolve(difference.coeffs(), weights)
    assert all(weight >= 0 for weight in solution), hints


@pytest.mark.parametrize(
    "statement, expected",
    [
        (": 2 * a * b ≤ a ^ 2 + b ^ 2", ["sq_nonneg (a - b)"]),
        ("(h : a ≤ b) (k : 0 < c ∧ True) : a * c ≤ b * c", ["mul_nonneg k.1.le (sub_nonneg.2 h)"]),
        ("(h : a ≤ b) : a < b + 1", []),
        ("(h : a ≠ b) : 2 * a * b < a ^ 2 + b ^ 2", ["sq_pos_of_ne_zero (sub_ne_zero.2 h)"]),
        (": a ≤ a ^ 2 + 0.25", ["sq_nonneg (2 * a - 1)"]),
        (": a * b ≤ a ^ 2", None),
        (": 0 ≤ ((((a + b + c + 1) ^ 9) ^ 9) ^ 9) ^ 2", None),
        (f": a * {10**400} ≤ a ^ 2", None),
    ],
)
def test_the_hints_for_an_inequality(get_arithmetic, statement, expected):
    assert find_hints(get_arithmetic(statement)) == expected


def test_the_negated_target_is_a_factor_only_in_a_thorough_search(get_arithmetic):
    arithmetic = get_arithmetic("(h : a ^ 2 ≤ b ^ 2) (k : 0 ≤ b) : a ≤ b")
    assert find_hints(arithmetic) is None
    assert "negation" in "".join(find_hints(arithmetic, is_thorough=True))


def test_a_linear_combination_has_the_difference_of_the_target(get_arithmetic):
    combination = find_linear_combination(get_arithmetic("(h : a + b = 3) (k : a * b = c) : a ^ 2 + b ^ 2 = 9 - 2 * c"))
    differences = {"h": "(a + b - 3)", "k": "(a * b - c)"}
    assert parse(re.sub("[hk]", lambda name: differences[name[0]], combination)) == parse("a^2 + b^2 - 9 + 2*c")


def test_solved_witnesses_satisfy_their_goals(get_arithmetic):
    statements = [
        "(h : a ≠ 0) : ∃ x, a * x + b = c",
        "(h : a < b) : ∃ x, a < x ∧ x < b",
        ": ∃ x y : Rat, x + y = a ∧ x - y = b",
        "(h : i = 2 * j + 1) : ∃ k, i ^ 2 = 4 * k + 1",
    ]
    witnesses = [solve_witnesses(get_arithmetic(statement))[0] for statement in statements]
    endings = ["by grind", "by grind", "(a - b) / 2, by grind", "by grind"]
    proofs = zip(statements, witnesses, endings, strict=True)
    text = "".join(f"example {VARIABLES} {statement} := ⟨{term}, {ending}⟩\n" for statement, term, ending in proofs)
    assert "error" not in run_lean(text), text


def test_an_integer_witness_is_never_a_fraction(get_arithmetic):
    assert solve_witnesses(get_arithmetic(": ∃ k, i = 2 * k")) == []


@pytest.mark.parametrize(
    "hypotheses, expected",
    [
        ("(h : m < 7) (k : 2 ≤ m)", Range(2, 6)),
        ("(h : i * i = 49)", Range(-7, 7)),
        ("(h : m = 2 * n)", Range(0, None)),
        ("(h : m ∣ 40 ∧ ¬ (m = 40 ∨ m < 3))", Range(4, 20)),
        ("(h : 2 ^ m + n ≤ 100)", Range(0, 6)),
        ("(h : 3 ^ m % 5 = 1)", Range(0, None)),
        ("(h : m < 0)", Range()),
    ],
)
def test_the_range_of_a_variable(get_arithmetic, hypotheses, expected):
    arithmetic = get_arithmetic(f"{hypotheses} : False")
    formulas = [conjunct.body for conjunct in arithmetic.conjuncts]
    index = next(index for index, atom in enumerate(arithmetic.atoms) if atom.text in ("m", "i"))
    assert find_values(arithmetic, formulas, index)[1] == expected


@pytest.mark.parametrize("equation, expected", [("i ^ 2 = 3 * j ^ 2 + 5", (3, ["i"])), ("i ^ 2 = 2 * j ^ 2 + 1", None)])
def test_a_modulus_refutes_only_an_equation_without_solutions(get_arithmetic, equation, expected):
    arithmetic = get_arithmetic(f"(h : {equation}) : False")
    assert find_obstruction(arithmetic, arithmetic.relations[0], 64) == expected


@pytest.mark.parametrize(
    "hypotheses, expected",
    [
        ("(h : a ^ 2 = 3 * a)", {("a", "0"), ("a", "3")}),
        ("(h : a + b = 7) (k : a * b = 10)", {("a", "2"), ("a", "5")}),
        ("(h : 3 / (a + 1) = 7 / 5)", {("a", "8 / 7")}),
        ("(h : a ^ 2 = a) (k : a ≠ 0)", {("a", "1")}),
        ("(h : a ^ 2 = 4 * b ^ 2)", {("a - 2 * b", "0"), ("a + 2 * b", "0")}),
        ("(h : i ^ 3 = 8)", {("i - 2", "0"), ("i ^ 2 + 2 * i + 4", "0")}),
        ("(h : a ^ 2 = 2)", set()),
        ("(h : a + b = 1)", set()),
        ("(h : a = 1) (k : a = 2)", set()),
    ],
)
def test_the_first_case_split_of_a_system(get_arithmetic, hypotheses, expected):
    arithmetic = get_arithmetic(f"{hypotheses} : False")
    cases = next(find_splits(arithmetic, arithmetic.get_relations("fact")), [])
    assert {(case.left, case.right) for case in cases} == expected


@pytest.mark.parametrize(
    "fact, expected",
    [
        ("m * n + m + n = 71", ({"m + 1", "n + 1"}, 72)),
        ("i ^ 2 = j ^ 2 + 29", ({"i - j", "i + j"}, 29)),
        ("i + 3 ∣ i ^ 2 + 20", ({"i + 3"}, 29)),
        ("Nat.lcm m 36 = 180", ({"m"}, 180)),
        ("100 % m = 9", ({"m"}, 91)),
    ],
)
def test_a_term_that_divides_a_constant(get_arithmetic, fact, expected):
    arithmetic = get_arithmetic(f"(h : {fact}) : False")
    (divisor,) = find_divisors(arithmetic, arithmetic.relations[0])
    assert divisor.text in expected[0] and divisor.multiple == expected[1]


@pytest.mark.parametrize("arguments, expected", [("(m + 4) (3 * m + 1)", 11), ("m (m + 2)", 2), ("m n", None)])
def test_a_constant_multiple_of_a_gcd(get_arithmetic, arguments, expected):
    arithmetic = get_arithmetic(f": Nat.gcd {arguments} = 1")
    divisor = find_gcd_multiple(arithmetic, *arithmetic.get_atom(arithmetic.relations[0].left).operands)
    assert (divisor and divisor.multiple) == expected


@pytest.mark.parametrize("fact, expected", [("(m : Rat) / n < 2 / 3", "3 * m < 2 * n"), ("(m : Rat) < a", None)])
def test_a_relation_of_casts_without_its_denominators(get_arithmetic, fact, expected):
    arithmetic = get_arithmetic(f"(h : {fact}) : False")
    cleared = clear_denominators(arithmetic, arithmetic.relations[0])
    assert (cleared and cleared.statement) == expected


@pytest.mark.parametrize("body, expected", [("0 < x ^ 2 + 6 * x + c", "-3"), ("0 < x ^ 3 + c", "")])
def test_the_vertex_of_a_quadratic(get_arithmetic, body, expected):
    arithmetic = get_arithmetic(f"(h : ∀ x : Rat, {body}) : False")
    assert find_vertex(arithmetic, arithmetic.relations[0]) == expected


@pytest.mark.parametrize(
    "hypotheses, expected",
    [
        ("(h : ∀ n, f (n + 1) = f n + 2 * n + 1) (k : f 0 = 3)", ["k ^ 2 + 3"]),
        ("(h : ∀ n, f (n + 1) = f n + 3)", ["3 * k + f 0"]),
        ("(h : ∀ n, f (n + 1) = 1 / (1 - f n)) (k : f 0 = 2)", ["2", "-1", "1 / 2"]),
        ("(h : ∀ n, f (n + 1) = f n ^ 2) (k : f 0 = 2)", None),
    ],
)
def test_the_closed_form_of_a_recurrence(get_arithmetic, hypotheses, expected):
    arithmetic = get_arithmetic(f"(f : Nat → Rat) {hypotheses} : False")
    variable, _, equation = arithmetic.conjuncts[0].split_universal()
    atoms = arithmetic.get_atoms(equation).items()
    shifts = {Expression("atom", value=i): int(a.operands != (variable,)) for i, a in atoms if a.head == "f"}
    solution = solve_recurrence(arithmetic, Recurrence("f", equation, variable, 0, shifts), "k")
    assert (solution and solution.terms) == expected
