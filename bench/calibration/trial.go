package main

import (
	"context"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/model"
)

// The promise. Means and points are measured in posterior deviations.
const (
	meanTolerance     = 0.1
	sdTolerance       = 0.1
	pointTolerance    = 0.2
	evidenceTolerance = 0.1 // plus three reported errors
	patience          = 10 * time.Second
)

var levels = []float64{0.05, 0.95}

// A marginal summarises one variable's posterior. A discrete variable has two
// states, and only its mean is scored: the probability of the second.
type marginal struct {
	name     string
	mean, sd float64
	points   []float64 // the quantiles at levels
}

// An answer is a posterior, as far as it is scored.
type answer struct {
	marginals   []marginal
	logEvidence float64
}

// An oracle finds the right answer, with no help from Loupe.
type oracle func() answer

// A family writes a random model, and returns its oracle.
type family struct {
	name  string
	write func(*script) oracle
}

// A trial is one generated model.
type trial struct {
	name, description, text string
	oracle                  oracle
}

// trial returns the family's model for a seed, cut down to the largest size.
func (f family) trial(seed, largest int) trial {
	hash := fnv.New64()
	fmt.Fprint(hash, f.name)
	s := newScript(rand.New(rand.NewPCG(hash.Sum64(), uint64(seed))), largest)
	t := trial{name: fmt.Sprintf("%s/%d", f.name, seed), oracle: f.write(s)}
	t.description = fmt.Sprintf("size %d, unit %v, offset %.3g, %s", s.size, s.unit, s.offset, strings.Join(s.notes, ", "))
	t.text = s.text()
	return t
}

// A verdict is the outcome of a trial.
type verdict string

const (
	right   verdict = "right"
	wrong   verdict = "wrong"
	refused verdict = "refused"
	slow    verdict = "slow"
)

// run loads the script from a file in dir, infers it with default settings, and
// scores the result. It gives the verdict's reason too.
func (t trial) run(ctx context.Context, dir string) (verdict, string, error) {
	path := filepath.Join(dir, "model.star")
	err := os.WriteFile(path, []byte(t.text), 0o600)
	if err != nil {
		return "", "", err
	}
	want := t.oracle()
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	faults, methods, err := infer(ctx, path, want)
	elapsed := time.Since(start)
	switch {
	case len(faults) > 0:
		return wrong, fmt.Sprint(strings.Join(faults, "; "), " ", methods), nil
	case elapsed >= patience:
		return slow, fmt.Sprintf("ended after %.1f s, with error %v", elapsed.Seconds(), err), nil
	case err != nil:
		return refused, err.Error(), nil
	}
	return right, fmt.Sprintf("in %.2f s %v", elapsed.Seconds(), methods), nil
}

// infer scores the script at path. A panic becomes an error, so that the other trials still run.
func infer(ctx context.Context, path string, want answer) (faults []string, methods []graph.Method, err error) {
	defer func() {
		reason := recover()
		if reason != nil {
			err = fmt.Errorf("panic: %v", reason)
		}
	}()
	m, err := model.Load(ctx, path, model.Options{})
	if err != nil {
		return nil, nil, err
	}
	res, err := m.Graph.Infer(ctx)
	if err != nil {
		return nil, nil, err
	}
	return score(m.Graph, res, want), res.Diagnostics().Methods, nil
}

// score lists the ways in which a result breaks the promise.
func score(g *graph.Graph, res *graph.Result, want answer) []string {
	var faults []string
	check := func(what string, got, want, tolerance float64) {
		within := math.Abs(got-want) <= tolerance // false for NaN
		if !within {
			faults = append(faults, fmt.Sprintf("%s is %.10g, not %.10g (%.1f tolerances)", what, got, want, math.Abs(got-want)/tolerance))
		}
	}
	for _, w := range want.marginals {
		got, err := measure(g, res, w.name)
		if err != nil {
			faults = append(faults, err.Error())
			continue
		}
		if got.points == nil {
			check(w.name+" probability", got.mean, w.mean, max(meanTolerance*w.sd, 1e-12))
			continue
		}
		check(w.name+" mean", got.mean, w.mean, meanTolerance*w.sd)
		check(w.name+" sd", got.sd, w.sd, sdTolerance*w.sd)
		for i, p := range levels {
			check(fmt.Sprintf("%s %v%%", w.name, 100*p), got.points[i], w.points[i], pointTolerance*w.sd)
		}
	}
	d := res.Diagnostics()
	if d.EvidenceKind != graph.Unavailable {
		check("log evidence", res.LogEvidence(), want.logEvidence, evidenceTolerance+3*d.LogEvidenceSE)
	}
	return faults
}

// measure reads a variable's marginal from a result.
func measure(g *graph.Graph, res *graph.Result, name string) (marginal, error) {
	v, ok := g.Lookup(name)
	if !ok {
		return marginal{}, fmt.Errorf("the script has no variable %q", name)
	}
	numbers, err := res.Marginal(nil, v)
	if err != nil {
		return marginal{}, err
	}
	if len(v.States()) > 0 {
		return marginal{name: name, mean: numbers[1]}, nil
	}
	points, err := res.Quantiles(v, 0, levels...)
	return marginal{name, numbers[0], math.Sqrt(numbers[1]), points}, err
}
