package gauss_test

import (
	"math"
	"slices"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/graph/internal/gauss"
)

// A reading of two sums, with correlated noise, over a walk whose first variable is flat.
func TestLongSumsAgreeWithTheOracle(t *testing.T) {
	const n = 130
	for rank := range 3 {
		m := newModel(uint64(rank))
		terms := []int32{m.variable(1, false)}
		for i := 1; i < n; i++ {
			terms = append(terms, m.variable(1, false))
			m.add(linear{&belief.Form{Dim: 2, A: []float64{1, -0.5}, B: []float64{1}, Cov: []float64{2}}}, terms[i], terms[i-1])
		}
		terms = append(terms, terms[7], m.variable(1, true))
		m.rng.Shuffle(len(terms), func(i, j int) { terms[i], terms[j] = terms[j], terms[i] })
		node := m.add(m.conditional(2, len(terms), rank, 64), slices.Insert(terms, 0, m.variable(2, true))...)
		in := m.inputs()
		plan, err := gauss.New(&m.Part, in.Settings, nil)
		if err != nil {
			t.Fatal(err)
		}
		if rank == 2 { // this run's numbers are not the plan's
			m.Factors = slices.Clone(m.Factors)
			m.Factors[m.Kind[node]] = m.conditional(2, len(terms), rank, 64)
			in.Factors, in.Changed = m.Factors, []int32{m.Kind[node]}
		}
		sol, err := plan.SolveSites(t.Context(), in, nil)
		m.check(t, sol, err, m.oracle().solve())
	}
}

// Given Σx + e = y, with n + 1 standard normals, each has mean y/(n + 1). One
// clique of them all would need gigabytes.
func TestALongSumFitsInLinearMemory(t *testing.T) {
	const n, y = 20_000, 3.0
	m := newModel(1)
	prior := linear{&belief.Form{Dim: 1, A: []float64{1}, B: []float64{0}, Cov: []float64{1}}}
	for range n {
		m.add(prior, m.variable(1, false))
	}
	m.add(linear{&belief.Form{Dim: n, A: slices.Repeat([]float64{1}, n), B: []float64{y}, Cov: []float64{1}}}, m.Vars...)
	in := m.inputs()
	in.Budget = 20 << 20
	plan, err := gauss.New(&m.Part, in.Settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	sol, err := plan.SolveSites(t.Context(), in, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := make([]float64, 2)
	for _, v := range m.Vars {
		sol.Marginal(got, v)
		near(t, m.VarName(v), got, []float64{y / (n + 1), n / (n + 1.0)}, 1e-12)
	}
	near(t, "log Z", []float64{sol.Summary().LogZ}, []float64{-(math.Log(2*math.Pi*(n+1)) + y*y/(n+1)) / 2}, 1e-10)
}
