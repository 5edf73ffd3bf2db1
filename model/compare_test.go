package model

import (
	"strings"
	"testing"
)

const someVariables = `a = bernoulli("a", p=0.2); b = bernoulli("b", p=0.5); n = poisson("n", rate=1); x = normal("x", 0, sd=1); ` +
	`z = categorical("z", [0.5, 0.5], states=["rain", "sun"])` + "\n"

func TestAnswersThatDependOnAVariableAreErrors(t *testing.T) {
	for want, sources := range map[error][]string{
		errCompared: {
			`a == b`, `a != b`, `1 == a`, `x > 0`, `a + b == 1`, `param("p", 1) == 1`, `x == [0]`,
			`z in ["rain"]`, `z not in ("rain",)`, `1 in [a, b]`, `z in {"rain": 1}`, `(a, 1) in set([(0, 1)])`, `a in range(2)`,
			`{"rain": 1}[z]`, `{"rain": 1}.get(z)`, `[a, b] == [0, 1]`, `(1, [a]) != (1, [b])`, `{1: a} == {1: 0}`,
			`zip([a], [b]) == [(0, 1)]`, `(0, 1) in zip([a], [b])`, `[p == q for p, q in zip([a], [b])]`,
		},
		errTested: {
			`0.9 if a else 0.1`, `if a: pass`, `while not a: pass`, `a and b`, `a or b`, `if True and (a): pass`, `[1 for v in [a] if v]`,
			`1 if n else 0`, `1 if a * b else 0`, `1 if a * x else 0`, `bool(a)`, `any([0, a])`, `all([a, b])`,
			`[0.9 if v else 0.1 for v in [None, a]]`, `[a] if a else []`,
		},
	} {
		for _, source := range sources {
			_, err := Load(t.Context(), writeFile(t, "m.star", someVariables+source), Options{})
			if err == nil || !strings.Contains(err.Error(), want.Error()) || !strings.Contains(err.Error(), "m.star:2:") {
				t.Errorf("%s: got %v", source, err)
			}
		}
	}
}

// These are the spellings that the manual offers in place of comparisons.
func TestSelectSaysWhatAComparisonWould(t *testing.T) {
	for p, want := range map[string]float64{
		`select(a, [0.1, 0.9])`: 0.2*0.9 + 0.8*0.1,
		`select(a, [select(b, [0.9, 0.1]), select(b, [0.1, 0.9])])`: 0.5,
		`select(z, [0.9, 0.1])`: 0.5,
	} {
		m := mustLoad(t, someVariables+`bernoulli("c", p=`+p+`)`, Options{})
		got := networkMarginal(t, m.Graph, mustInfer(t, m), "c")
		if !withinOf(got, []float64{1 - want, want}, 1e-12) {
			t.Errorf("%s: got %v, want %v", p, got, want)
		}
	}
}

func TestAnswersThatAreKnownAtOnce(t *testing.T) {
	for source, want := range map[string]string{
		`a == None, None != a, a == a, None in [a, b], [a] == [], [a, 1] == [a, 1.0]`:           "False True True False False True",
		`1 if x else 0, not x, (None or x), any([None, x])`:                                     "1 False x True",
		`[[v] if v else [] for v in [None, a]], [v for v in [None, z] if v]`:                    "[[], [a]] [z]",
		`1 < 2.5, "b" >= "c", 2 not in range(2), "a" in "cab", [1] in {}, (1,) == [1]`:          "True False True True False False",
		`{1: [2]} == {1: [2]}, {1: 2} == {3: 2}, 0 or [] or 3, 1 and 0, 2 * "ab"`:               "True False 3 0 abab",
		`enumerate(data["t"]) == [(0, 0), (1, 1), (2, 2)], (1, 1) in zip(data["t"], data["t"])`: "True True",
		`zip(data["t"]) + [1], [1] + zip(data["t"])`:                                            "[(0,), (1,), (2,), 1] [1, (0,), (1,), (2,)]",
	} {
		var out strings.Builder
		opts := testOptions(t)
		opts.Print = &out
		mustLoad(t, someVariables+"print("+source+")", opts)
		if out.String() != want+"\n" {
			t.Errorf("%s: got %swant %s", source, &out, want)
		}
	}
}
