package tape

import "slices"

// A Multiple is K·Of. It spares the graph a node for each distinct number.
type Multiple struct {
	K  float64
	Of Node
}

// A Term is Coef·Atom, where Coef does not depend on the inputs.
type Term struct {
	Coef Multiple
	Atom Node
}

// An Expander multiplies formulas out as far as they are linear in some inputs.
type Expander struct {
	g      *Graph
	varies []bool
	weight []Multiple // by node: its coefficient in the root so far
	seen   []bool
	nodes  []Node
	terms  []Term
}

// Expander returns an expander for the nodes that the graph has now. A graph has
// one at a time.
func (g *Graph) Expander(inputs []Node) *Expander {
	n, e := len(g.nodes), &g.expander
	e.g, e.varies = g, g.Dependents(inputs)
	e.weight, e.seen = slices.Grow(e.weight[:0], n)[:n], slices.Grow(e.seen[:0], n)[:n] // Expand leaves them zero
	return e
}

// Varies reports whether n depends on an input.
func (e *Expander) Varies(n Node) bool { return int(n) < len(e.varies) && e.varies[n] }

// Expand writes root as offset + Σ terms. An atom is an input or a nonlinear
// function of inputs, and the atoms ascend. The cost is that of the linear part
// of root alone, however large the graph is.
func (e *Expander) Expand(root Node) (offset Multiple, terms []Term) {
	if !e.Varies(root) {
		return e.times(Multiple{1, One}, root), nil
	}
	// The operands of a node come before it, so in descending order its weight is complete.
	e.collect(root)
	e.weight[root] = Multiple{1, One}
	terms = e.terms[:0]
	for _, n := range slices.Backward(e.nodes) {
		weight := e.weight[n]
		e.weight[n], e.seen[n] = Multiple{}, false
		if weight.K == 0 {
			continue
		}
		parts, count := e.parts(n)
		if count == 0 {
			terms = append(terms, Term{weight, n})
		}
		for _, part := range parts[:count] {
			coef := e.times(Multiple{weight.K * part.Coef.K, weight.Of}, part.Coef.Of)
			if e.varies[part.Atom] {
				e.weight[part.Atom] = e.plus(e.weight[part.Atom], coef)
			} else {
				offset = e.plus(offset, e.times(coef, part.Atom))
			}
		}
	}
	slices.Reverse(terms)
	e.terms = terms
	return offset, slices.Clone(terms)
}

// parts returns n as a sum of multiples of its operands. There are none for an atom.
func (e *Expander) parts(n Node) (parts [2]Term, count int) {
	switch in := &e.g.nodes[n]; {
	case in.Op == Scale:
		return [2]Term{{Multiple{in.K, One}, in.A}}, 1
	case in.Op == Add:
		return [2]Term{{Multiple{1, One}, in.A}, {Multiple{in.K, One}, in.B}}, 2
	case in.Op == Mul && !e.varies[in.A]:
		return [2]Term{{Multiple{1, in.A}, in.B}}, 1
	case in.Op == Mul && !e.varies[in.B]:
		return [2]Term{{Multiple{1, in.B}, in.A}}, 1
	}
	return parts, 0
}

// collect sets e.nodes to the varying nodes that root is a sum of, ascending.
func (e *Expander) collect(root Node) {
	e.nodes = append(e.nodes[:0], root)
	for i := 0; i < len(e.nodes); i++ {
		parts, count := e.parts(e.nodes[i])
		for _, part := range parts[:count] {
			if e.varies[part.Atom] && !e.seen[part.Atom] {
				e.seen[part.Atom] = true
				e.nodes = append(e.nodes, part.Atom)
			}
		}
	}
	slices.Sort(e.nodes)
}

func (e *Expander) times(x Multiple, n Node) Multiple {
	if n == One {
		return x
	}
	if x.Of != One {
		n = e.g.Mul(x.Of, n)
	}
	k, n := e.g.Split(n)
	return Multiple{x.K * k, n}
}

func (e *Expander) plus(x, y Multiple) Multiple {
	switch {
	case x.K == 0:
		return y
	case x.Of == y.Of:
		return Multiple{x.K + y.K, x.Of}
	}
	return e.times(Multiple{1, One}, e.g.AddScaled(e.g.Scale(x.K, x.Of), y.K, y.Of))
}

// Import returns the node of g that applies the instruction of n, a node of
// another graph, to the given operands.
func (g *Graph) Import(from *Graph, n Node, operands []Node) Node {
	in := from.nodes[n]
	if in.Op == Call {
		return g.call(from.funcs[int(in.K)], operands)
	}
	return g.rebuild(in, operands)
}
