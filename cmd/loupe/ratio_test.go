package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func table(t *testing.T, header string, rows int, row func(i int) string) string {
	t.Helper()
	lines := []string{header}
	for i := range rows {
		lines = append(lines, row(i))
	}
	return file(t, "table.csv", strings.Join(lines, "\n"))
}

// N(1, 1) over N(0, 1) in column a has log r = a − ½, whatever the columns' order.
func TestFitTwoSamplesAndScore(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	p := table(t, "a,b", 2000, func(int) string { return fmt.Sprint(1+rng.NormFloat64(), ",", rng.NormFloat64()) })
	q := table(t, "B,A", 2000, func(int) string { return fmt.Sprint(rng.NormFloat64(), ",", rng.NormFloat64()) })
	saved := filepath.Join(t.TempDir(), "r.ratio")
	out, _ := loupe(t, exitAnswer, "ratio", "fit", "--p", p, "--q", q, "--out", saved, "--json")
	near(t, "KL", decode[struct{ KL float64 }](t, out).KL, 0.5, 0.1)

	out, _ = loupe(t, exitAnswer, "ratio", "score", saved, file(t, "x.csv", "b,a\n0,-1\n0,2\n"))
	var low, high float64
	if _, err := fmt.Sscanf(out, "%g\n%g\n", &low, &high); err != nil {
		t.Fatal(err)
	}
	near(t, "log r(−1)", low, -1.5, 0.2)
	near(t, "log r(2)", high, 1.5, 0.2)

	labelled, _ := loupe(t, exitAnswer, "ratio", "score", saved, file(t, "x.csv", "id,b,a,note\n7,0,-1,x\n8,0,2,y\n"))
	if labelled != out {
		t.Errorf("with other columns the scores are %q, want %q", labelled, out)
	}

	far := file(t, "x.csv", "a,b\n0,0\n1000,0\n")
	_, errs := loupe(t, exitNoAnswer, "ratio", "score", saved, far)
	contains(t, errs, "--extrapolate")
	loupe(t, exitAnswer, "ratio", "score", saved, far, "--extrapolate")
	_, errs = loupe(t, exitBadInput, "ratio", "score", saved, file(t, "x.csv", "b,c\n0,0\n"))
	contains(t, errs, "same names")
}

// θ ~ N(0, 1) and x ~ N(θ, 1), so θ given x = 1 is N(½, ½).
func TestFromSimulationsToAPosterior(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	theta := make([]float64, 2000)
	thetas := table(t, "theta", len(theta), func(i int) string { theta[i] = rng.NormFloat64(); return fmt.Sprint(theta[i]) })
	xs := table(t, "x", len(theta), func(i int) string { return fmt.Sprint(theta[i] + rng.NormFloat64()) })
	script := file(t, "m.star", `
theta = normal("theta", 0, var=1)
for x in [1, None]:
    ratio("sim.ratio", theta, observed=x)`)
	saved := filepath.Join(filepath.Dir(script), "sim.ratio")
	_, errs := loupe(t, exitBadInput, "ratio", "fit", "--theta", thetas, "--x", file(t, "x.csv", "x\n1\n"), "--out", saved)
	contains(t, errs, "2000 rows")
	if _, err := os.Stat(saved); err == nil {
		t.Error("a failed fit left a file")
	}
	loupe(t, exitAnswer, "ratio", "fit", "--theta", thetas, "--x", xs, "--out", saved)
	a := infer(t, script)
	a.meanSD(t, "theta", 0.5, math.Sqrt(0.5), 0.07)
	if a.EvidenceKind != "relative" || len(a.Variables) != 1 {
		t.Errorf("got %+v", a)
	}
}
