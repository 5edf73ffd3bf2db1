package nest

import (
	"slices"

	"github.com/loupe/loupe/internal/tape"
)

// A model is a joint on its way to being a target. Each eliminator takes some
// leaves out of its density, and records how they follow from those that remain.
type model struct {
	*joint
	density     node         // the logarithm, in the coordinates and the discrete leaves not yet summed
	coordinates []coordinate // what remains to be sampled
	values      []node       // by element of a variable, in the leaves that there were after charting

	draws             []definition    // of the leaves that are gone
	normals, uniforms []node          // the noise in draws
	probs             map[node][]node // by discrete leaf: its probabilities, given the other leaves
	gaussians         []*gaussian     // the layers that are eliminated or whitened
	marginals         []node          // of the variables in the block of the sweeps, one after another
	quadrature        *quadrature     // nil if no local is integrated so
	centred           bool            // some coordinates are the states of a recursion, in place of its noise
	nesting           []string        // a phrase for each step, innermost first
}

// A definition gives a leaf as a formula of others.
type definition struct{ leaf, as node }

// clone returns a model whose changes leave m as it is.
func (m *model) clone() *model {
	c := *m
	c.coordinates, c.draws, c.nesting = slices.Clone(m.coordinates), slices.Clip(m.draws), slices.Clip(m.nesting)
	c.normals, c.uniforms, c.gaussians = slices.Clip(m.normals), slices.Clip(m.uniforms), slices.Clip(m.gaussians)
	return &c
}

func (m *model) leavesOfCoordinates() []node {
	leaves := make([]node, len(m.coordinates))
	for i, c := range m.coordinates {
		leaves[i] = c.leaf
	}
	return leaves
}

// remove drops some leaves from the coordinates.
func (m *model) remove(leaves []node) {
	gone := make([]bool, m.g.Len())
	for _, leaf := range leaves {
		gone[leaf] = true
	}
	m.coordinates = slices.DeleteFunc(m.coordinates, func(c coordinate) bool { return gone[c.leaf] })
}

func (m *model) normal() node {
	m.normals = append(m.normals, m.g.Leaf())
	return m.normals[len(m.normals)-1]
}

func (m *model) uniform() node {
	m.uniforms = append(m.uniforms, m.g.Leaf())
	return m.uniforms[len(m.uniforms)-1]
}

// rewriter returns the rewriter that applies some definitions.
func rewriter(g *tape.Graph, definitions []definition) *tape.Rewriter {
	leaves := make([]node, len(definitions))
	for i, d := range definitions {
		leaves[i] = d.leaf
	}
	r := g.RewriterOf(leaves)
	for _, d := range definitions {
		r.Define(d.leaf, d.as)
	}
	return r
}

// parents returns the other variables of the owner of the variable at position i.
func (j *joint) parents(i int) []int32 {
	if j.owner[i] == none {
		return nil
	}
	return j.Scope(j.owner[i])[1:]
}

// ancestralOrder lists the positions of the wanted variables and of their
// ancestors, each after its parents unless they form a cycle. Nil wants all.
func (j *joint) ancestralOrder(wanted []bool) (order []int) {
	const open, placed = 1, 2
	state := make([]uint8, len(j.Vars))
	var stack []int
	for root := range j.Vars {
		if wanted != nil && !wanted[root] {
			continue
		}
		for stack = append(stack, root); len(stack) > 0; {
			i := stack[len(stack)-1]
			if state[i] != 0 {
				stack = stack[:len(stack)-1]
				if state[i] == open {
					state[i], order = placed, append(order, i)
				}
				continue
			}
			state[i] = open
			for _, v := range j.parents(i) {
				if !j.Observed[v] && state[j.position(v)] == 0 {
					stack = append(stack, j.position(v))
				}
			}
		}
	}
	return order
}
