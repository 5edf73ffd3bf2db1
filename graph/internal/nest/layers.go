package nest

import (
	"slices"

	"github.com/loupe/loupe/internal/tape"
)

// A layer is coordinates in which the normal terms are linear-Gaussian once the
// later layers are fixed. The variance of one layer may be Gaussian in the next,
// as a log-volatility is.
type layer struct {
	leaves []node
	// inexact lists the leaves that other terms depend on too. They can be
	// whitened, but not eliminated.
	inexact []node
	// funnels says that other coordinates set the scale of its prior, as in a hierarchy,
	// so that no fixed preconditioner suits it. whitens says that whitening is worth its cost.
	funnels, whitens bool
}

const (
	mostLayers     = 3
	deepestProduct = 4
	// preconditioned is the number of coordinates whose correlations a sampler learns by itself.
	preconditioned = 100
)

// findLayers divides the coordinates into layers, innermost first. Some are in none.
func (m *model) findLayers(terms []term) (layers []layer) {
	squares := squaresOf(m.g, terms)
	rest, barred := m.leavesOfCoordinates(), []node(nil)
	for len(layers) < mostLayers && len(rest) > 0 {
		var inner []node
		if inner, rest = m.chooseGaussians(terms, squares, rest, barred); len(inner) == 0 {
			break
		}
		layers = append(layers, m.assess(terms, squares, inner, barred))
		barred = append(barred, inner...)
	}
	return layers
}

// squaresOf returns each term as a square, or with the weight Zero if it is none.
func squaresOf(g *tape.Graph, terms []term) []square {
	squares := make([]square, len(terms))
	for i, t := range terms {
		if s, ok := asSquare(g, t); ok {
			squares[i] = s
		}
	}
	return squares
}

// chooseGaussians finds the candidates to fix so that the normal terms are linear-Gaussian in the others.
func (m *model) chooseGaussians(terms []term, squares []square, candidates, barred []node) (kept, dropped []node) {
	g := m.g
	s, l := newSelection(g, candidates), newLinearity(g, terms, candidates, barred)
	inner, bare := g.Dependents(barred), make([]bool, g.Len()) // bare: a candidate reaches it through sums and products
	for n := range node(len(bare)) {
		in := g.At(n)
		bare[n] = l.number[n] > 0 || (isLinear(in.Op) || in.Op == tape.Mul) && (bare[in.A] || bare[in.B])
	}
	inResidual := make([]bool, g.Len())
	for i, q := range squares {
		if q.weight != tape.Zero && bare[q.residual] && !inner[terms[i].n] {
			s.drop(q.weight)
			inResidual[q.residual] = true
		}
	}
	for n := node(len(bare) - 1); n > tape.One; n-- {
		switch in := g.At(n); {
		case !inResidual[n] || in.Op == tape.Leaf:
		case isLinear(in.Op) || in.Op == tape.Mul && in.A != in.B:
			inResidual[in.A], inResidual[in.B] = true, true
		default:
			s.drop(n)
		}
	}
	// Fixing the inner factor of a·(b·x) makes the outer one a product with an affine side.
	for pass, tangled := 0, true; tangled && pass < deepestProduct; pass++ {
		kept, _ = s.divide(candidates)
		tangled = s.untangle(newLinearity(g, terms, kept, barred))
	}

	// The parents of a normal variable that is fixed stay with it, for a later layer.
	normal := make([]bool, len(m.Vars))
	for _, c := range m.coordinates {
		if l.number[c.leaf] > 0 && inResidual[c.leaf] {
			normal[m.position(c.variable)] = true
		}
	}
	for _, i := range slices.Backward(m.ancestralOrder(normal)) {
		if normal[i] && !slices.ContainsFunc(elements(m.joint, m.values, i), s.touches) {
			for _, v := range m.parents(i) {
				if !m.Observed[v] {
					for _, value := range elements(m.joint, m.values, m.position(v)) {
						s.drop(value)
					}
				}
			}
		}
	}
	return s.divide(candidates)
}

// A division sorts terms by how they depend on a layer.
type division struct {
	*linearity
	squares []square // the terms that are linear-Gaussian
	others  []int    // the positions of the other terms that depend on it
	// projections are the largest affine formulas through which those do.
	projections []node
}

func divide(g *tape.Graph, terms []term, squares []square, leaves, barred []node) division {
	d := division{linearity: newLinearity(g, terms, leaves, barred)}
	touched, reached := g.Dependents(leaves), make([]bool, g.Len())
	for i, t := range terms {
		switch q := squares[i]; {
		case !touched[t.n]:
		case q.weight != tape.Zero && d.degree(q.weight) == fixed && d.degree(q.residual) == affine:
			d.squares = append(d.squares, q)
		default:
			d.others, reached[t.n] = append(d.others, i), true
		}
	}
	var buf [2]node
	for n := node(len(reached) - 1); n > tape.One && len(d.others) > 0; n-- {
		switch {
		case !reached[n] || !touched[n]:
		case d.degrees[n] == affine && g.At(n).Op != tape.Scale:
			d.projections = append(d.projections, n)
		default:
			for _, a := range g.Operands(&buf, n) {
				reached[a] = true
			}
		}
	}
	slices.Reverse(d.projections)
	return d
}

// assess returns the layer of some leaves.
func (m *model) assess(terms []term, squares []square, leaves, barred []node) layer {
	g := m.g
	d, l := divide(g, terms, squares, leaves, barred), layer{leaves: leaves}
	uses := g.Uses(d.projections...)
	for _, leaf := range leaves {
		if uses[leaf] > 0 {
			l.inexact = append(l.inexact, leaf)
		}
	}
	l.funnels = m.funnels(d, leaves)
	l.whitens = len(l.inexact) > 1 && (l.funnels && m.funnels(d, l.inexact) || len(d.squares) > 0 && len(l.inexact) > preconditioned)
	return l
}

// funnels reports whether another coordinate multiplies one of the leaves, or sets the weight of its prior.
func (m *model) funnels(d division, leaves []node) bool {
	g := m.g
	varies, within := g.Dependents(m.leavesOfCoordinates()), g.Dependents(leaves)
	residuals, weighed := slices.Clone(d.projections), []node(nil)
	for _, q := range d.squares {
		if residuals = append(residuals, q.residual); varies[q.weight] {
			weighed = append(weighed, q.residual)
		}
	}
	for n, count := range g.Uses(residuals...) {
		if in := g.At(node(n)); count > 0 && within[n] && in.Op == tape.Mul && varies[in.A] && varies[in.B] {
			return true
		}
	}
	// A weight that only readings have is well determined. So the leaf must also have a parent, or many neighbours.
	uses, count := g.Uses(weighed...), 0
	for _, c := range m.coordinates {
		if within[c.leaf] && uses[c.leaf] > 0 {
			if count++; count > preconditioned || m.centred || slices.ContainsFunc(m.parents(m.position(c.variable)), m.isUnknown) {
				return true
			}
		}
	}
	return false
}

func (j *joint) isUnknown(v int32) bool { return !j.Observed[v] }
