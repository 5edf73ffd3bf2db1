package nest

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/tape"
	"github.com/loupe/loupe/vec"
)

// A coordinate u is conjugate if the log-density is linear in the sufficient
// statistics of a gamma or a beta variable. In free coordinates those are
//
//	gamma   u and exp(k·u)
//	beta    u, softplus(u) and softplus(−u)
//
// So a pair is recognised by its formula, however it is spelt (Hoffman, Johnson
// and Tran, Autoconj, 2018).
type conjugate struct {
	leaf       node
	statistics []node // other than the leaf
}

// statisticOf returns the leaf of which n is a sufficient statistic.
func statisticOf(g *tape.Graph, n node) (leaf node, ok bool) {
	in := g.At(n)
	if in.Op != tape.Exp && in.Op != tape.Softplus {
		return 0, false
	}
	k, leaf := g.Split(in.A)
	return leaf, g.At(leaf).Op == tape.Leaf && (in.Op == tape.Exp || math.Abs(k) == 1)
}

// findConjugates returns coordinates that are conjugate, each given all the others.
func (m *model) findConjugates(terms []term) []conjugate {
	g := m.g
	s, uses := newSelection(g, m.leavesOfCoordinates()), g.Uses(nodesOf(terms)...)
	statistics := map[node][]node{}
	var buf [2]node
	for n := range node(len(uses)) {
		in := g.At(n)
		if uses[n] == 0 || isLinear(in.Op) || in.Op == tape.Mul && in.A != in.B {
			continue
		}
		if leaf, ok := statisticOf(g, n); ok {
			statistics[leaf] = append(statistics[leaf], n)
			continue
		}
		for _, a := range g.Operands(&buf, n) {
			s.drop(a)
		}
	}
	// A precision that many normals share is worth more fixed, since it leaves them Gaussian.
	weighed := map[node]bool{}
	for _, t := range terms {
		if in := g.At(t.n); in.Op == tape.Mul && s.touches(t.n) {
			if _, ok := findSquare(g, t.n, 1); ok {
				if leaf := s.witness[t.n]; weighed[leaf] {
					s.drop(leaf)
				} else {
					weighed[leaf] = true
				}
			}
		}
	}
	var found []conjugate
	for _, c := range m.coordinates {
		stats := statistics[c.leaf]
		hasExp := slices.ContainsFunc(stats, func(n node) bool { return g.At(n).Op == tape.Exp })
		if len(stats) == 0 || hasExp && len(stats) > 1 {
			s.drop(c.leaf)
		} else if s.touches(c.leaf) {
			found = append(found, conjugate{c.leaf, stats})
		}
	}
	if len(found) == 0 {
		return nil
	}
	s.untangle(newLinearity(g, terms, variablesOf(found), nil))
	found = slices.DeleteFunc(found, func(c conjugate) bool { return !s.touches(c.leaf) })
	l := newLinearity(g, terms, variablesOf(found), nil)
	for _, t := range terms {
		if l.degree(t.n) == nonlinear {
			s.drop(t.n)
		}
	}
	return slices.DeleteFunc(found, func(c conjugate) bool { return !s.touches(c.leaf) })
}

func variablesOf(conjugates []conjugate) (variables []node) {
	for _, c := range conjugates {
		variables = append(append(variables, c.leaf), c.statistics...)
	}
	return variables
}

// integrateConjugates eliminates gamma and beta coordinates in closed form.
func (m *model) integrateConjugates() error {
	g, terms := m.g, split(m.g, m.density)
	found := m.findConjugates(terms)
	if len(found) == 0 {
		return nil
	}
	variables := variablesOf(found)
	l, natural := newLinearity(g, terms, variables, nil), make([]node, len(variables))
	m.density = tape.Zero
	for _, t := range terms {
		f := l.form(t.n)
		m.density = g.AddScaled(m.density, t.k, f.offset)
		for _, e := range f.entries {
			natural[e.variable] = g.AddScaled(natural[e.variable], t.k, e.coef)
		}
	}
	variate := &tape.Func{Results: 1, Eval: drawLogGamma}
	var leaves []node
	for _, c := range found {
		logZ, draw := m.integrate(c, natural, func(shape node) node { return g.Call(variate, shape, m.uniform())[0] })
		if x, ok := g.Value(logZ); ok && !special.Finite(x) {
			return m.improper(c.leaf)
		}
		m.density, m.draws = g.Add(m.density, logZ), append(m.draws, definition{c.leaf, draw})
		leaves, natural = append(leaves, c.leaf), natural[1+len(c.statistics):]
	}
	m.remove(leaves)
	m.nesting = append(m.nesting, fmt.Sprintf("%d gamma or beta variables integrated in closed form", len(found)))
	return nil
}

// integrate takes the coefficients of c's leaf and then of its statistics. It
// returns the log of the integral over the leaf, and a draw of it.
func (m *model) integrate(c conjugate, natural []node, logVariate func(shape node) node) (logZ, draw node) {
	g := m.g
	logGamma := func(shape node) node { return g.Add(g.Unary(tape.LogGamma, shape), g.Unary(tape.Guard, shape)) }
	if in := g.At(c.statistics[0]); in.Op == tape.Exp {
		k, _ := g.Split(in.A)
		shape, logRate := g.Scale(1/k, natural[0]), g.Unary(tape.Log, g.Scale(-1, natural[1]))
		logZ = g.Sub(logGamma(shape), g.AddProduct(g.Const(math.Log(math.Abs(k))), shape, logRate))
		return logZ, g.Scale(1/k, g.Sub(logVariate(shape), logRate))
	}
	alpha, beta := natural[0], g.Scale(-1, natural[0])
	for i, statistic := range c.statistics {
		if g.At(statistic).A == c.leaf {
			beta = g.Sub(beta, natural[1+i])
		} else {
			alpha = g.Sub(alpha, natural[1+i])
		}
	}
	logZ = g.Sub(g.Add(logGamma(alpha), logGamma(beta)), logGamma(g.Add(alpha, beta)))
	return logZ, g.Sub(logVariate(alpha), logVariate(beta))
}

// drawLogGamma sets dst to logarithms of gamma variates of shape x[0], seeded by x[1].
func drawLogGamma(dst, x [][]float64) {
	for i, shape := range x[0] {
		dst[0][i] = special.LogGammaVariate(shape, vec.NewRand(math.Float64bits(x[1][i]), 0))
	}
}
