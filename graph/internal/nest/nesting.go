package nest

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/loupe/loupe/internal/tape"
)

// A nesting is a model that is ready to sample: its programs, each compiled when first needed.
type nesting struct {
	*model
	inputs []node // the outer coordinates: the model's, with z in place of each whitened leaf
	params []node // the factors' parameters, and then each site's precision and centre
	sites  []site
	size   int // of the graph when it was made

	// A variable is sampled if the outer coordinates determine it, and otherwise inner.
	isInner []bool  // by position in Vars
	value   []int32 // by element of a sampled variable: its place among the reported values

	startLeaves []node // set with start

	logDensity, gradient func() *tape.Program
	report               func() *tape.Program // the elements of the sampled variables, and then the witnesses
	start                func() *tape.Program // the coordinates, from draws of their variables
	probe                func() *tape.Program // the coordinates, each site's projection, and the slope in each
	whiten               func() *tape.Program // the inputs, from the coordinates
	moments              func() *moments
	drawn                func() *tape.Rewriter // gives a formula of the model's leaves in inputs and noise
}

// locked returns a function that calls f once. The nestings of a joint share its graph, and so its lock.
func locked[T any](j *joint, f func() T) func() T {
	return sync.OnceValue(func() T {
		j.mu.Lock()
		defer j.mu.Unlock()
		return f()
	})
}

func newNesting(m *model) *nesting {
	g := m.g
	if len(m.coordinates) == 0 { // an outer method needs something to sample
		idle := g.Leaf()
		m.coordinates, m.density = []coordinate{{idle, tape.Zero, m.Vars[0]}}, g.Add(m.density, standardNormal(g, idle))
	}
	m.wallOffRounding()
	canonical := m.leavesOfCoordinates()
	n := &nesting{model: m, size: g.Len(), inputs: slices.Clone(canonical), params: slices.Clone(m.recorder.Leaves)}
	at := make(map[node]int, len(canonical))
	for i, leaf := range canonical {
		at[leaf] = i
	}
	var taps []node
	for _, l := range m.gaussians {
		for j, z := range l.whitened {
			if z != tape.Zero {
				n.inputs[at[l.leaves[j]]] = z
			}
		}
		for _, s := range l.sites {
			n.sites, n.params, taps = append(n.sites, s), append(n.params, s.precision, s.centre), append(taps, s.tap)
		}
	}
	if m.quadrature != nil {
		n.params = m.quadrature.twin.params
	}
	sampled := n.classify(at)

	compile := func(inputs []node, outputs func() []node) func() *tape.Program {
		return locked(m.joint, func() *tape.Program { return g.Compile(outputs(), inputs, n.params) })
	}
	n.drawn = sync.OnceValue(func() *tape.Rewriter { return rewriter(g, m.draws) })
	n.logDensity = compile(n.inputs, func() []node { return []node{m.density} })
	n.gradient = compile(n.inputs, func() []node { return append(g.Gradient(m.density, n.inputs), m.density) })
	n.report = compile(n.inputs, func() []node { return n.drawn().All(append(sampled, n.witnesses()...)) })
	n.probe = compile(n.inputs, func() []node { return slices.Concat(n.drawn().All(canonical), taps, g.Gradient(m.density, taps)) })
	n.whiten = compile(canonical, func() []node {
		inputs := slices.Clone(canonical)
		for _, l := range m.gaussians {
			for j, z := range l.whiten() {
				if l.whitened[j] != tape.Zero {
					inputs[at[l.leaves[j]]] = z
				}
			}
		}
		return inputs
	})
	n.start = locked(m.joint, n.compileStart)
	n.moments = locked(m.joint, n.compileMoments)
	return n
}

// wallOffRounding makes the density zero where an argument of log Γ is so large
// that differences of such terms are all rounding error, which could pass for a mode.
func (m *model) wallOffRounding() {
	const largest = 1e12
	g := m.g
	for n, uses := range g.Uses(m.density) {
		if in := g.At(node(n)); uses > 0 && in.Op == tape.LogGamma {
			m.density = g.Add(m.density, g.Unary(tape.LogStep, g.Sub(g.Const(largest), in.A)))
		}
	}
}

// classify tells the inner variables from the sampled ones, and returns the elements of those.
func (n *nesting) classify(isCoordinate map[node]int) (sampled []node) {
	var gone []node
	for _, d := range n.draws {
		if _, ok := isCoordinate[d.leaf]; !ok {
			gone = append(gone, d.leaf)
		}
	}
	random := n.g.Dependents(gone)
	n.isInner, n.value = make([]bool, len(n.Vars)), make([]int32, len(n.values))
	for i := range n.Vars {
		values := elements(n.joint, n.values, i)
		n.isInner[i] = n.States[n.Vars[i]] > 0 || slices.ContainsFunc(values, func(x node) bool { return random[x] })
		for d := 0; !n.isInner[i] && d < len(values); d++ {
			elements(n.joint, n.value, i)[d], sampled = int32(len(sampled)), append(sampled, values[d])
		}
	}
	return sampled
}

// witnesses returns values that have the mean and variance of the few Gaussian
// leaves that were eliminated last, which are the most exposed to the outer
// coordinates' tails. Reported, they hold the outer draws to the precision of those too.
func (n *nesting) witnesses() (values []node) {
	const few, cheap = 2, 1 << 17 // leaves; and nodes in the graph
	g := n.g
	sign := g.AddScaled(g.Const(-1), 2, g.Unary(tape.Step, g.Unary(tape.Sin, g.Scale(1e5, n.inputs[0])))) // as good as random
	for _, l := range n.gaussians {
		for j := max(0, len(l.leaves)-few); j < len(l.leaves) && len(l.corrections) == 0 && n.size < cheap; j++ {
			if l.whitened[j] == tape.Zero {
				values = append(values, g.AddProduct(l.means[j], sign, g.Unary(tape.Sqrt, l.covariance(int32(j), int32(j)))))
			}
		}
	}
	return values
}

// compileStart notes the joint's leaves that starting points need, and returns their program.
func (n *nesting) compileStart() *tape.Program {
	starts := make([]node, len(n.coordinates))
	for i, c := range n.coordinates {
		starts[i] = c.start
	}
	uses := n.g.Uses(starts...)
	for _, leaf := range slices.Concat(n.leaves, n.noise) {
		if uses[leaf] > 0 {
			n.startLeaves = append(n.startLeaves, leaf)
		}
	}
	return n.g.Compile(starts, n.startLeaves, n.params)
}

// describe says what is eliminated, and around what.
func (n *nesting) describe() string {
	const shown = 3
	var names []string
	for i, v := range n.Vars {
		if !n.isInner[i] && len(names) <= shown {
			names = append(names, fmt.Sprintf("%q", n.VarName(v)))
		}
	}
	if len(names) > shown {
		names[shown] = "…"
	}
	outer := fmt.Sprintf("%d outer coordinates", len(n.inputs))
	if len(names) > 0 {
		outer += " (" + strings.Join(names, ", ") + ")"
	}
	if len(n.nesting) == 0 {
		return outer
	}
	steps := slices.Clone(n.nesting)
	slices.Reverse(steps)
	return outer + ", around " + strings.Join(steps, ", around ")
}
