package gauss_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/gauss"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
)

// A model builds a part directly, out of any forms.
type model struct {
	problem.Part
	values []float64
	column []int // by variable: its first coordinate in the oracle, or −1
	free   int
	rng    *rand.Rand
}

type names struct{}

func (names) VarName(v int32) string    { return fmt.Sprint("x", v) }
func (names) StateNames(int32) []string { return nil }

type linear struct{ form *belief.Form }

func (l linear) Ports() []factor.Port { return []factor.Port{factor.Real("x", l.form.Dim)} }
func (l linear) Form() *belief.Form   { return l.form }

func newModel(seed uint64) *model {
	g := &problem.Graph{Offset: []int32{0}, Start: []int32{0}, Labels: names{}}
	return &model{Graph: g, rng: rand.New(rand.NewPCG(seed, 0))}
}

func (m *model) variable(dim int, observed bool) int32 {
	v := int32(m.NumVars())
	m.Offset, m.States, m.Observed = append(m.Offset, m.Offset[v]+int32(dim)), append(m.States, 0), append(m.Observed, observed)
	for range dim {
		m.values = append(m.values, m.rng.NormFloat64())
	}
	m.column = append(m.column, -1)
	if !observed {
		m.column[v], m.free, m.Vars = m.free, m.free+dim, append(m.Vars, v)
	}
	return v
}

func (m *model) add(f factor.Factor, scope ...int32) int32 {
	kind := slices.Index(m.Factors, f)
	if kind < 0 {
		kind, m.Factors = len(m.Factors), append(m.Factors, f)
	}
	node := int32(m.NumNodes())
	m.Nodes, m.Kind, m.Edges = append(m.Nodes, node), append(m.Kind, int32(kind)), append(m.Edges, scope...)
	m.Start = append(m.Start, int32(len(m.Edges)))
	return node
}

// entries returns multiples of 1/grain, so that their products are exact. A
// coarse grain makes many directions exactly flat or exactly constrained.
func (m *model) entries(n int, grain float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = math.Round(m.rng.NormFloat64()*grain) / grain
	}
	return x
}

// conditional returns a random distribution of a variable given inputs
// coordinates, with noise of the given rank.
func (m *model) conditional(dim, inputs, rank int, grain float64) linear {
	n := dim + inputs
	f := &belief.Form{Dim: n, A: m.entries(dim*n, grain), B: m.entries(dim, 1<<20), Cov: make([]float64, dim*dim)}
	root := m.entries(dim*rank, grain)
	for i := range dim {
		clear(f.A[i*n:][:dim])
		f.A[i*n+i] = 1
		for j := range dim {
			for l := range rank {
				f.Cov[i*dim+j] += root[i*rank+l] * root[j*rank+l]
			}
		}
	}
	return linear{f}
}

// columns returns the oracle's coordinates of the variables, −1 where they are
// observed, and their values.
func (m *model) columns(vars ...int32) (cols []int, at []float64) {
	for _, v := range vars {
		for i := range m.Dim(v) {
			cols, at = append(cols, max(m.column[v], 0)+i), append(at, m.values[int(m.Offset[v])+i])
			if m.Observed[v] {
				cols[len(cols)-1] = -1
			}
		}
	}
	return cols, at
}

func (m *model) freeColumns(vars ...int32) []int {
	cols, _ := m.columns(vars...)
	return slices.DeleteFunc(cols, func(c int) bool { return c < 0 })
}

// oracle returns the product of the linear nodes.
func (m *model) oracle() *oracle {
	o := &oracle{q: newBig(m.free + 1)}
	for _, node := range m.Nodes {
		if f, ok := m.Factors[m.Kind[node]].(linear); ok {
			cols, at := m.columns(m.Scope(node)...)
			o.add(f.form, cols, at)
		}
	}
	return o
}

func (m *model) inputs() *problem.Inputs {
	return &problem.Inputs{Values: m.values, Factors: m.Factors, Settings: &problem.Settings{Budget: 1 << 32}}
}

func (m *model) solve(sites gauss.Sites) (*gauss.Solution, error) {
	in := m.inputs()
	s, err := gauss.New(&m.Part, in.Settings, nil)
	if err != nil {
		return nil, err
	}
	return s.SolveSites(context.Background(), in, sites)
}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func near(t fataler, what string, got, want []float64, tol float64) {
	t.Helper()
	for i, w := range want {
		if !(math.Abs(got[i]-w) <= tol*max(1, math.Abs(w))) {
			t.Fatalf("%s, entry %d: got %.12g, want %.12g", what, i, got[i], w)
		}
	}
}

// nearMoments compares means and covariances of n coordinates to 1e-8, relative
// to their size where that exceeds 1.
func nearMoments(t fataler, what string, got, want []float64, n int) {
	t.Helper()
	near(t, what+" mean", got, want[:n], 1e-8)
	for i := range n * n {
		size := math.Sqrt(want[n+i/n*(n+1)] * want[n+i%n*(n+1)])
		if !(math.Abs(got[n+i]-want[n+i]) <= 1e-8*max(1, size)) {
			t.Fatalf("%s covariance, entry %d: got %.12g, want %.12g", what, i, got[n+i], want[n+i])
		}
	}
}

// check holds a solution, or its error, to the oracle.
func (m *model) check(t fataler, sol *gauss.Solution, err error, want posterior) {
	t.Helper()
	switch {
	case math.IsInf(want.logZ, 1):
		if !errors.Is(err, fault.ErrImproper) && !errors.Is(err, fault.ErrContradiction) {
			t.Fatalf("error %v, want improper", err)
		}
		return
	case want.logZ < -1e30:
		if !errors.Is(err, fault.ErrContradiction) {
			t.Fatalf("error %v, want a contradiction", err)
		}
		return
	case err != nil:
		t.Fatalf("%v", err)
	}
	if s := sol.Summary(); len(s.Warnings) == 0 {
		near(t, "log Z", []float64{s.LogZ}, []float64{want.logZ}, 1e-8)
	}
	m.checkMoments(t, sol, want)
}

func (m *model) checkMoments(t fataler, sol *gauss.Solution, want posterior) {
	t.Helper()
	for _, v := range m.Vars {
		d := m.Dim(v)
		got := make([]float64, d+d*d)
		sol.Marginal(got, v)
		nearMoments(t, m.VarName(v), got, want.moments(m.freeColumns(v)), d)
		if err := belief.Check(sol.Belief(v)); err != nil {
			t.Fatalf("belief of x%d: %v", v, err)
		}
	}
	for _, node := range m.Nodes {
		cols := m.freeColumns(m.Scope(node)...)
		got := make([]float64, len(cols)*(len(cols)+1))
		sol.Local(got, node)
		nearMoments(t, fmt.Sprint("node ", node), got, want.moments(cols), len(cols))
	}
	var vars []int32
	for _, i := range m.rng.Perm(len(m.Vars))[:min(3, len(m.Vars))] {
		vars = append(vars, m.Vars[i])
	}
	joint, err := sol.Joint(vars)
	if err != nil {
		t.Fatalf("joint: %v", err)
	}
	mean, cov, err := joint.(*belief.Gaussian).Moments()
	if err != nil {
		t.Fatalf("joint: %v", err)
	}
	nearMoments(t, "joint", append(mean, cov.RawSymmetric().Data...), want.moments(m.freeColumns(vars...)), len(mean))
}
