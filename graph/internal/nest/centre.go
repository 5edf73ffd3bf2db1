package nest

import (
	"math"
	"slices"

	"github.com/loupe/loupe/internal/tape"
)

// longRecursion is the number of shared affine formulas, each built on the last, that make a recursion.
const longRecursion = 24

// centreRecursions makes the states of an affine recursion, such as
// level = level + sd·e, into coordinates in place of its noise. Each state
// depends on all the noise before it, so eliminating that noise would be dense,
// where eliminating the states is a filter. It reports whether there were any.
func (m *model) centreRecursions(terms []term, leaves []node) bool {
	g, leaves := m.g, slices.Clone(leaves)
	l := newLinearity(g, terms, leaves, nil)
	states := l.recursionStates()
	if len(states) == 0 {
		return false
	}
	at, starts := map[node]int{}, g.Rewriter()
	for i, c := range m.coordinates {
		at[c.leaf] = i
		starts.Replace(c.leaf, c.start)
	}
	r, logJacobian := g.Rewriter(), tape.Zero
	seen, solved := make([]bool, len(leaves)), make([]bool, len(leaves))
	for _, state := range states {
		f := l.form(state)
		pivot := choosePivot(g, f, seen, solved)
		for _, e := range f.entries {
			seen[e.variable] = true
		}
		if pivot == none {
			continue
		}
		e, leaf := f.entries[pivot], g.Leaf()
		rest := form{slices.Delete(slices.Clone(f.entries), pivot, pivot+1), f.offset}
		old, value := leaves[e.variable], g.Div(g.Sub(leaf, rest.at(g, leaves)), e.coef)
		r.Define(state, leaf)
		r.Define(old, value)
		m.draws, solved[e.variable] = append(m.draws, definition{old, value}), true
		logJacobian = g.Sub(logJacobian, g.Unary(tape.Log, g.Unary(tape.Abs, e.coef)))

		at[leaf] = at[old]
		m.coordinates[at[leaf]] = coordinate{leaf, starts.Of(state), m.coordinates[at[leaf]].variable}
		l.forms[state] = form{entries: []entry{{int32(len(leaves)), tape.One}}}
		leaves, seen, solved = append(leaves, leaf), append(seen, true), append(solved, false)
		m.centred = true
	}
	m.density = g.Add(r.Of(total(g, terms)), logJacobian)
	return m.centred
}

// recursionStates returns the shared sums that lie on long recursions, in ascending order.
func (l *linearity) recursionStates() (states []node) {
	g, n := l.g, node(len(l.degrees))
	own := func(x node) int32 {
		if l.degrees[x] == affine && l.uses[x] > 1 && g.At(x).Op == tape.Add {
			return 1
		}
		return 0
	}
	before, after := make([]int32, n), make([]int32, n) // the most such sums on a path below a node, and above it
	var buf [2]node
	for x := range n {
		for _, a := range g.Operands(&buf, x) {
			if l.degrees[x] == affine {
				before[x] = max(before[x], before[a]+own(a))
			}
		}
	}
	for x := n - 1; x > tape.One; x-- {
		for _, a := range g.Operands(&buf, x) {
			if l.degrees[x] == affine && l.uses[x] > 0 {
				after[a] = max(after[a], after[x]+own(x))
			}
		}
		if own(x) == 1 && before[x]+after[x] >= longRecursion {
			states = append(states, x)
		}
	}
	slices.Reverse(states)
	return states
}

// choosePivot returns the entry of a state to solve for, or none. It prefers noise
// that no earlier state has. Otherwise it takes the latest variable, if dividing by
// its coefficient cannot magnify rounding, as for the slope of a smooth trend.
func choosePivot(g *tape.Graph, f form, seen, solved []bool) int {
	if len(f.entries) < 2 {
		return none
	}
	for i, e := range slices.Backward(f.entries) {
		if _, size := g.Split(e.coef); !seen[e.variable] && g.Positive(size) {
			return i
		}
	}
	last := len(f.entries) - 1
	if k, ok := g.Value(f.entries[last].coef); !ok || math.Abs(k) < 1 {
		return none
	}
	if slices.ContainsFunc(f.entries, func(e entry) bool { return solved[e.variable] }) {
		return none // its definition might lead back here
	}
	return last
}
