package nest

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/graph/schedule"
	"github.com/loupe/loupe/internal/tape"
)

// mostCells bounds the cliques' tables, each cell of which is a formula.
const mostCells = 1 << 21

// A junction sums out discrete leaves on a clique tree (Lauritzen and
// Spiegelhalter 1988). Its tables hold formulas of the other leaves, in logarithms.
// In a table the last variable runs fastest, so the separator does.
type junction struct {
	*schedule.Tree
	g        *tape.Graph
	leaves   []node
	states   []int32
	tables   [][]node // by clique
	messages [][]node // by clique: on its separator
}

// sumDiscrete eliminates all the discrete variables.
func (m *model) sumDiscrete() error {
	t := &junction{g: m.g}
	for i, v := range m.Vars {
		if m.States[v] > 0 {
			t.leaves, t.states = append(t.leaves, m.leaves[m.first[i]]), append(t.states, m.States[v])
		}
	}
	if len(t.leaves) == 0 {
		return nil
	}
	density, err := t.sum(split(m.g, m.density))
	if err != nil {
		return err
	}
	m.density, m.probs = density, t.marginals()
	t.draw(m)
	m.nesting = append(m.nesting, fmt.Sprintf("%d discrete variables summed out", len(t.leaves)))
	return nil
}

// sum returns the log of the sum of exp(Σ terms) over the junction's leaves.
func (t *junction) sum(terms []term) (node, error) {
	topology, ok := t.topology(terms)
	if ok {
		t.Tree = schedule.ForTables(topology)
		cells, _ := t.Cells(t.states)
		ok = cells <= mostCells
	}
	if !ok {
		return 0, unsupported("its discrete variables are too entangled to sum out")
	}
	g, sum := t.g, tape.Zero
	for i, one := range terms {
		if topology.Start[i] == topology.Start[i+1] {
			sum = g.AddScaled(sum, one.k, one.n)
		}
	}
	r := g.RewriterOf(t.leaves)
	start, children := t.Children()
	state := make([]int, len(t.leaves))
	t.tables, t.messages = make([][]node, t.Len()), make([][]node, t.Len())
	for c := range int32(t.Len()) {
		for range t.cells(t.Vars(c), state) {
			r.Reset()
			for _, v := range t.Vars(c) {
				r.Replace(t.leaves[v], g.Const(float64(state[v])))
			}
			cell := tape.Zero
			for _, i := range t.Nodes(c) {
				cell = g.AddScaled(cell, terms[i].k, r.Of(terms[i].n))
			}
			for _, child := range children[start[c]:start[c+1]] {
				cell = g.Add(cell, t.messages[child][t.index(t.Separator(child), state)])
			}
			t.tables[c] = append(t.tables[c], cell)
		}
		for s := range t.size(t.Separator(c)) {
			t.messages[c] = append(t.messages[c], g.LogSumExp(t.column(c, s)...))
		}
		if t.Parent[c] < 0 {
			sum = g.Add(sum, t.messages[c][0])
		}
	}
	return sum, nil
}

// topology gives each term the leaves that it depends on. It fails if one has too many.
func (t *junction) topology(terms []term) (*schedule.Graph, bool) {
	const widest = 21
	roots := make([]node, len(terms))
	for i, one := range terms {
		roots[i] = one.n
	}
	uses, scopes := t.g.Uses(roots...), make([][]int32, t.g.Len())
	for i, leaf := range t.leaves {
		scopes[leaf] = []int32{int32(i)}
	}
	var buf [2]node
	for n := range node(len(uses)) {
		for _, a := range t.g.Operands(&buf, n) {
			switch {
			case uses[n] == 0 || scopes[a] == nil:
			case scopes[n] == nil:
				scopes[n] = scopes[a]
			case !slices.Equal(scopes[n], scopes[a]):
				scopes[n] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(scopes[n], scopes[a]))))
			}
		}
		if len(scopes[n]) > widest {
			return nil, false
		}
	}
	topology := &schedule.Graph{Size: t.states, Start: []int32{0}}
	for i, n := range roots {
		topology.Edges = append(topology.Edges, scopes[n]...)
		topology.Start, topology.Nodes = append(topology.Start, int32(len(topology.Edges))), append(topology.Nodes, int32(i))
	}
	return topology, true
}

func (t *junction) size(vars []int32) int {
	size := 1
	for _, v := range vars {
		size *= int(t.states[v])
	}
	return size
}

// cells yields each joint state of vars, which it spells out in state.
func (t *junction) cells(vars []int32, state []int) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for cell := range t.size(vars) {
			rest := cell
			for _, v := range slices.Backward(vars) {
				state[v], rest = rest%int(t.states[v]), rest/int(t.states[v])
			}
			if !yield(cell) {
				return
			}
		}
	}
}

func (t *junction) index(vars []int32, state []int) (cell int) {
	for _, v := range vars {
		cell = cell*int(t.states[v]) + state[v]
	}
	return cell
}

// column returns the cells of clique c at state s of its separator.
func (t *junction) column(c int32, s int) (cells []node) {
	for i := s; i < len(t.tables[c]); i += t.size(t.Separator(c)) {
		cells = append(cells, t.tables[c][i])
	}
	return cells
}

// conditional returns the probability of a cell of clique c given its separator, or 0 if that is impossible.
func (t *junction) conditional(c int32, cell int) node {
	g := t.g
	message := g.Binary(tape.Max, t.messages[c][cell%len(t.messages[c])], g.Const(-math.MaxFloat64))
	return g.Unary(tape.Exp, g.Sub(t.tables[c][cell], message))
}

// marginals returns the probabilities of each leaf's states.
func (t *junction) marginals() map[node][]node {
	g, state := t.g, make([]int, len(t.leaves))
	probs, joints := make(map[node][]node, len(t.leaves)), make([][]node, t.Len())
	project := func(c int32, onto []int32) []node {
		sums := make([]node, t.size(onto))
		for cell := range t.cells(t.Vars(c), state) {
			i := t.index(onto, state)
			sums[i] = g.Add(sums[i], joints[c][cell])
		}
		return sums
	}
	for c := int32(t.Len()) - 1; c >= 0; c-- {
		separator := []node{tape.One}
		if t.Parent[c] >= 0 {
			separator = project(t.Parent[c], t.Separator(c))
		}
		for cell := range t.tables[c] {
			joints[c] = append(joints[c], g.Mul(t.conditional(c, cell), separator[cell%len(separator)]))
		}
		for _, v := range t.Frontal(c) {
			probs[t.leaves[v]] = project(c, []int32{v})
		}
	}
	return probs
}

// draw defines each clique's frontal leaves by its separator and a uniform number.
func (t *junction) draw(m *model) {
	g, state := t.g, make([]int, len(t.leaves))
	for c := range int32(t.Len()) {
		separator := tape.Zero
		for _, v := range t.Separator(c) {
			separator = g.AddScaled(t.leaves[v], float64(t.states[v]), separator)
		}
		below, options := make([]node, t.size(t.Frontal(c))), make([]node, len(t.messages[c]))
		sum := tape.Zero
		for f := range below {
			for s := range options {
				options[s] = t.conditional(c, f*len(options)+s)
			}
			sum = g.Add(sum, g.Select(separator, options...))
			below[f] = sum
		}
		level, chosen := g.Mul(m.uniform(), sum), tape.Zero
		for _, b := range below[:len(below)-1] {
			chosen = g.Add(chosen, g.Unary(tape.Step, g.Sub(level, b)))
		}
		for _, v := range t.Frontal(c) {
			var digits []node
			for range t.cells(t.Frontal(c), state) {
				digits = append(digits, g.Const(float64(state[v])))
			}
			m.draws = append(m.draws, definition{t.leaves[v], g.Select(chosen, digits...)})
		}
	}
}
