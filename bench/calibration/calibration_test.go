package main

import (
	"slices"
	"strings"
	"testing"
)

// Two models of every family, at small sizes. A refusal fails too.
func TestQuickSlice(t *testing.T) {
	for _, f := range families {
		for _, seed := range []int{1, 2} {
			c := f.trial(seed, 12)
			t.Run(c.name, func(t *testing.T) {
				v, why, err := c.run(t.Context(), t.TempDir())
				if err != nil {
					t.Fatal(err)
				}
				if v != right {
					t.Errorf("%s (%s): %s", v, c.description, why)
				}
			})
		}
	}
}

// Along a long chain, rounding takes the probability of some all but certain state past 1.
func TestLongHiddenMarkovModel(t *testing.T) {
	markov := families[slices.IndexFunc(families, func(f family) bool { return f.name == "markov" })]
	c := markov.trial(1010, 3000)
	if v, why, err := c.run(t.Context(), t.TempDir()); err != nil || v != right {
		t.Errorf("%s (%s): %s %v", v, c.description, why, err)
	}
}

// A N(0, 1) prior and a reading of 2 with variance 1 give N(1, ½), and an evidence of N(2; 0, 2).
func TestEachBreachIsWrong(t *testing.T) {
	const text = `normal("y", normal("x", 0, sd = 1), sd = 1, observed = 2)`
	for breach, spoil := range map[string]func(*answer){
		"x mean":       func(a *answer) { a.marginals[0].mean += 0.11 * a.marginals[0].sd },
		"x sd":         func(a *answer) { a.marginals[0].sd *= 1.12 },
		"x 5%":         func(a *answer) { a.marginals[0].points[0] -= 0.21 * a.marginals[0].sd },
		"x 95%":        func(a *answer) { a.marginals[0].points[1] += 0.21 * a.marginals[0].sd },
		"log evidence": func(a *answer) { a.logEvidence += 0.11 },
	} {
		want := answer{[]marginal{summarise("x", gaussian(1, 0.5))}, logNormal(2, 0, 2)}
		spoil(&want)
		v, why, err := trial{text: text, oracle: func() answer { return want }}.run(t.Context(), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		if v != wrong || !strings.HasPrefix(why, breach) || strings.Contains(why, ";") {
			t.Errorf("with a wrong %s, the verdict is %s: %s", breach, v, why)
		}
	}
}
