package table

import (
	"context"
	"math"
	"slices"
	"strconv"

	"pgregory.net/rapid"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fixture"
	"github.com/loupe/loupe/vec"
)

// A model builds a part by hand, and solves it by enumeration.
type model struct {
	problem.Graph
	values []float64
}

type numbered struct{}

func (numbered) VarName(v int32) string    { return "v" + strconv.Itoa(int(v)) }
func (numbered) StateNames(int32) []string { return nil }

func newModel(states ...int) *model {
	m := &model{Offset: []int32{0}, Start: []int32{0}, Labels: numbered{}}
	for _, k := range states {
		m.variable(k)
	}
	return m
}

// variable adds a variable, which is real if it has no states.
func (m *model) variable(states int) int32 {
	m.States, m.Observed, m.values = append(m.States, int32(states)), append(m.Observed, false), append(m.values, 0)
	m.Offset = append(m.Offset, int32(len(m.States)))
	return int32(len(m.States) - 1)
}

func (m *model) observe(v int32, value float64) int32 {
	m.Observed[v], m.values[v] = true, value
	return v
}

func (m *model) add(f factor.Factor, vars ...int32) {
	kind := slices.Index(m.Factors[:min(len(m.Factors), 8)], f)
	if kind < 0 {
		kind, m.Factors = len(m.Factors), append(m.Factors, f)
	}
	m.Kind, m.Edges = append(m.Kind, int32(kind)), append(m.Edges, vars...)
	m.Start = append(m.Start, int32(len(m.Edges)))
}

func (m *model) statesOf(vars []int32) (states []int) {
	for _, v := range vars {
		states = append(states, int(m.States[v]))
	}
	return states
}

func (m *model) table(values []float64, vars ...int32) {
	m.add(factor.Table(values, m.statesOf(vars)...), vars...)
}

func (m *model) unobserved(vars []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(vars), func(v int32) bool { return m.Observed[v] })
}

func (m *model) part() *problem.Part {
	p := &problem.Part{Graph: &m.Graph}
	for v := range int32(m.NumVars()) {
		if !m.Observed[v] {
			p.Vars = append(p.Vars, v)
		}
	}
	for n := range int32(m.NumNodes()) {
		if len(m.unobserved(m.Scope(n))) > 0 {
			p.Nodes = append(p.Nodes, n)
		}
	}
	return p
}

type planner func(*problem.Part, *problem.Settings) (problem.Solver, error)

func (m *model) solve(plan planner, s problem.Settings) (problem.Solution, error) {
	if s.Budget == 0 {
		s.Budget = 1 << 30
	}
	solver, err := plan(m.part(), &s)
	if err != nil {
		return nil, err
	}
	return solver.Solve(context.Background(), &problem.Inputs{Values: m.values, Factors: m.Factors, Settings: &s})
}

func (m *model) mustSolve(t rapid.TB, plan planner, s problem.Settings) problem.Solution {
	t.Helper()
	solution, err := m.solve(plan, s)
	if err != nil {
		t.Fatal(err)
	}
	return solution
}

// logWeight returns the log of the product of some nodes at a joint state.
func (m *model) logWeight(nodes []int32, state []float64) (sum float64) {
	for _, n := range nodes {
		if f, ok := m.Factors[m.Kind[n]].(factor.Tabular); ok {
			sum += math.Log(f.Table()[m.cell(m.Scope(n), state)])
			continue
		}
		var x [][]float64
		for _, v := range m.Scope(n) {
			x = append(x, state[v:v+1])
		}
		density, _ := factor.DensityOf(m.Factors[m.Kind[n]])
		var log [1]float64
		density.LogDensity(log[:], x)
		sum += log[0]
	}
	return sum
}

func (m *model) cell(vars []int32, state []float64) (cell int) {
	for _, v := range vars {
		cell = cell*int(m.States[v]) + int(state[v])
	}
	return cell
}

// An enumeration lists every joint state with its log-weight.
type enumeration struct {
	*model
	states [][]float64
	logs   []float64
	logZ   float64
}

func (m *model) enumerate() *enumeration {
	p := m.part()
	e := &enumeration{model: m}
	for cell := range product(m.statesOf(p.Vars)) {
		state := slices.Clone(m.values)
		for _, v := range p.Vars {
			state[v], cell = float64(cell%int(m.States[v])), cell/int(m.States[v])
		}
		e.states, e.logs = append(e.states, state), append(e.logs, m.logWeight(p.Nodes, state))
	}
	e.logZ = vec.LogSumExp(e.logs)
	return e
}

func (e *enumeration) joint(vars ...int32) []float64 {
	probs := make([]float64, product(e.statesOf(vars)))
	for i, state := range e.states {
		probs[e.cell(vars, state)] += math.Exp(e.logs[i] - e.logZ)
	}
	return probs
}

func marginalOf(s problem.Solution, v int32, states int) []float64 {
	probs := make([]float64, states)
	s.Marginal(probs, v)
	return probs
}

// checkProbs compares probabilities to a relative tolerance, down to 1e-200.
func checkProbs(t rapid.TB, what string, got, want []float64, tolerance float64) {
	t.Helper()
	checkClose(t, what, got, want, tolerance, 1e-200)
}

func checkClose(t rapid.TB, what string, got, want []float64, relative, absolute float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= relative*b+absolute }) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func checkLogZ(t rapid.TB, s problem.Solution, want, tolerance float64) {
	t.Helper()
	if got := s.Summary().LogZ; !(math.Abs(got-want) <= tolerance*max(1, math.Abs(want))) {
		t.Fatalf("log Z is %v, want %v", got, want)
	}
}

// randomTable draws entries that are moderate, or also zero, or also extreme.
func randomTable(rng *vec.Rand, cells, wildness int) []float64 {
	values := make([]float64, cells)
	for i := range values {
		switch u := rng.Float64(); {
		case wildness > 0 && u < 0.15:
		case wildness > 1 && u < 0.7:
			values[i] = math.Pow(10, 600*rng.Float64()-300)
		default:
			values[i] = 0.1 + 3*rng.Float64()
		}
	}
	return values
}

// randomModel draws a small graph with readings, repeated ports and shared
// factors. It has loops unless tree is set.
func randomModel(t *rapid.T, tree bool) *model {
	m := newModel(rapid.SliceOfN(rapid.IntRange(1, 4), 1, 7).Draw(t, "states")...)
	rng, wildness := vec.NewRand(rapid.Uint64().Draw(t, "seed"), 0), rapid.IntRange(0, 2).Draw(t, "wildness")
	last := int32(m.NumVars() - 1)
	scopes := rapid.SliceOfN(rapid.SliceOfN(rapid.Int32Range(0, last), 1, 3), 0, 14).Draw(t, "scopes")
	if tree {
		scopes = slices.DeleteFunc(scopes, func(scope []int32) bool { return slices.Min(scope) != slices.Max(scope) })
		for v := int32(1); v <= last; v++ {
			scope := []int32{v, rapid.Int32Range(0, v-1).Draw(t, "parent")}
			if v < last && rapid.Bool().Draw(t, "three") {
				v++
				scope = append(scope, v)
			}
			scopes = append(scopes, scope)
		}
	}
	for i, scope := range scopes {
		if states := m.statesOf(scope); i > 0 && slices.Equal(states, m.statesOf(scopes[i-1])) {
			m.add(m.Factors[m.Kind[i-1]], scope...)
		} else {
			m.table(randomTable(rng, product(states), wildness), scope...)
		}
	}
	for v := range last {
		if rng.Float64() < 0.2 {
			m.observe(v, math.Floor(rng.Float64()*float64(m.States[v])))
		}
	}
	return m
}

func init() { fixture.SeedRapid() }
