package nest

import (
	"cmp"
	"slices"

	"github.com/loupe/loupe/internal/tape"
)

// A term is k·n.
type term struct {
	k float64
	n node
}

func isLinear(op tape.Op) bool { return op == tape.Add || op == tape.Scale }

// split returns root as a sum of distinct terms, in ascending order. A constant
// is a multiple of One. A sum that some function also takes stays whole.
func split(g *tape.Graph, root node) []term {
	uses, whole := g.Uses(root), make([]bool, root+1)
	var buf [2]node
	for n := range root + 1 {
		if op := g.At(n).Op; uses[n] > 0 && !isLinear(op) && op != tape.Mul {
			for _, a := range g.Operands(&buf, n) {
				_, a = g.Split(a)
				whole[a] = true
			}
		}
	}
	k := make([]float64, max(root, tape.One)+1)
	k[root] = 1
	var terms []term
	for n := root; n > tape.One; n-- {
		switch in := g.At(n); {
		case k[n] == 0:
		case in.Op == tape.Const:
			k[tape.One] += k[n] * in.K
		case in.Op == tape.Scale:
			k[in.A] += k[n] * in.K
		case in.Op == tape.Add && !whole[n]:
			k[in.A] += k[n]
			k[in.B] += k[n] * in.K
		default:
			terms = append(terms, term{k[n], n})
		}
	}
	terms = append(terms, term{k[tape.One], tape.One})
	slices.Reverse(terms)
	return terms
}

// total is the inverse of split.
func total(g *tape.Graph, terms []term) node {
	sum := tape.Zero
	for _, t := range terms {
		sum = g.AddScaled(sum, t.k, t.n)
	}
	return sum
}

// expand appends the distinct terms of root to dst[:0], in ascending order,
// through all sums. It returns false if that takes more than limit steps.
func expand(dst []term, g *tape.Graph, root node, limit int) ([]term, bool) {
	dst = append(dst[:0], term{1, root})
	for i := 0; i < len(dst); limit-- {
		switch t, in := dst[i], g.At(dst[i].n); {
		case limit == 0:
			return dst, false
		case in.Op == tape.Scale:
			dst[i] = term{t.k * in.K, in.A}
		case in.Op == tape.Add:
			dst[i].n = in.A
			dst = append(dst, term{t.k * in.K, in.B})
		case in.Op == tape.Const:
			dst[i] = term{t.k * in.K, tape.One}
			i++
		default:
			i++
		}
	}
	slices.SortFunc(dst, func(a, b term) int { return cmp.Compare(a.n, b.n) })
	merged := dst[:0]
	for _, t := range dst {
		if last := len(merged) - 1; last >= 0 && merged[last].n == t.n {
			merged[last].k += t.k
		} else {
			merged = append(merged, t)
		}
	}
	return slices.DeleteFunc(merged, func(t term) bool { return t.k == 0 }), true
}

// A square is the term −½·weight·residual².
type square struct{ weight, residual node }

// asSquare recognises the exponent of a normal density.
func asSquare(g *tape.Graph, t term) (square, bool) {
	const deepest = 3 // products around the square
	if !(t.k < 0) {
		return square{}, false
	}
	s, ok := findSquare(g, t.n, deepest)
	if !ok {
		return s, false
	}
	// In (r/σ)², the scale belongs to the weight.
	for in := g.At(s.residual); in.Op == tape.Mul && g.Positive(in.A) != g.Positive(in.B); in = g.At(s.residual) {
		scale, rest := in.A, in.B
		if g.Positive(rest) {
			scale, rest = rest, scale
		}
		s = square{g.Mul(s.weight, g.Mul(scale, scale)), rest}
	}
	return square{g.Scale(-2*t.k, s.weight), s.residual}, true
}

func findSquare(g *tape.Graph, n node, depth int) (square, bool) {
	in := g.At(n)
	switch {
	case in.Op != tape.Mul:
		return square{}, false
	case in.A == in.B:
		return square{tape.One, in.A}, true
	case depth == 0:
		return square{}, false
	}
	for _, sides := range [2][2]node{{in.B, in.A}, {in.A, in.B}} {
		if s, ok := findSquare(g, sides[0], depth-1); ok {
			return square{g.Mul(s.weight, sides[1]), s.residual}, true
		}
	}
	return square{}, false
}

func (s square) term(g *tape.Graph) term {
	k, n := g.Split(g.Mul(s.weight, g.Mul(s.residual, s.residual)))
	return term{-0.5 * k, n}
}
