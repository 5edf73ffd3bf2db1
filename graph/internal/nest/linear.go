package nest

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/tape"
)

// A degree says how a formula depends on some variables.
type degree uint8

const (
	fixed degree = iota
	affine
	nonlinear
)

// A linearity knows which formulas are affine in some variables, and takes those apart.
type linearity struct {
	g       *tape.Graph
	number  []int32 // by node: 1 + its number as a variable, or 0
	degrees []degree
	uses    []int32 // by node: tells the sums that are shared, and so worth remembering
	forms   map[node]form
}

// A form is offset + Σ coef·variable, with its entries ascending.
type form struct {
	entries []entry
	offset  node
}

type entry struct {
	variable int32
	coef     node
}

// newLinearity takes any nodes as the variables. Formulas of the barred leaves count as nonlinear.
func newLinearity(g *tape.Graph, terms []term, variables, barred []node) *linearity {
	l := &linearity{g: g, number: make([]int32, g.Len()), degrees: make([]degree, g.Len()), forms: map[node]form{}}
	l.uses = g.Uses(nodesOf(terms)...)
	for i, n := range variables {
		l.number[n], l.degrees[n] = int32(i+1), affine
	}
	for _, n := range barred {
		l.degrees[n] = nonlinear
	}
	for n := range node(len(l.degrees)) {
		if l.degrees[n] == fixed {
			l.degrees[n] = l.derive(n)
		}
	}
	return l
}

func nodesOf(terms []term) []node {
	nodes := make([]node, len(terms))
	for i, t := range terms {
		nodes[i] = t.n
	}
	return nodes
}

func (l *linearity) derive(n node) degree {
	var buf [2]node
	highest, count := fixed, 0
	for _, a := range l.g.Operands(&buf, n) {
		if l.degrees[a] > fixed {
			highest, count = max(highest, l.degrees[a]), count+1
		}
	}
	if op := l.g.At(n).Op; count == 0 || isLinear(op) || op == tape.Mul && count == 1 {
		return highest
	}
	return nonlinear
}

// degree also serves nodes that are newer than l.
func (l *linearity) degree(n node) degree {
	for next := node(len(l.degrees)); next <= n; next++ {
		l.degrees, l.number, l.uses = append(l.degrees, l.derive(next)), append(l.number, 0), append(l.uses, 0)
	}
	return l.degrees[n]
}

// form takes apart a formula that is affine or fixed.
func (l *linearity) form(root node) form {
	if l.degree(root) == fixed {
		return form{offset: root}
	}
	if l.number[root] > 0 {
		return form{entries: []entry{{l.number[root] - 1, tape.One}}}
	}
	if f, ok := l.forms[root]; ok {
		return f
	}
	g := l.g
	var f form
	add := func(by node, part form) {
		for _, e := range part.entries {
			f.entries = append(f.entries, entry{e.variable, g.Mul(by, e.coef)})
		}
		f.offset = g.AddProduct(f.offset, by, part.offset)
	}
	for pending := append(make([]term, 0, 8), term{1, root}); len(pending) > 0; {
		t, in := pending[len(pending)-1], g.At(pending[len(pending)-1].n)
		switch pending = pending[:len(pending)-1]; {
		case l.degrees[t.n] == fixed:
			f.offset = g.AddScaled(f.offset, t.k, t.n)
		case l.number[t.n] > 0:
			f.entries = append(f.entries, entry{l.number[t.n] - 1, g.Const(t.k)})
		case t.n != root && l.uses[t.n] > 1:
			add(g.Const(t.k), l.form(t.n))
		case in.Op == tape.Scale:
			pending = append(pending, term{t.k * in.K, in.A})
		case in.Op == tape.Add:
			pending = append(pending, term{t.k * in.K, in.B}, term{t.k, in.A})
		case l.degrees[in.A] == fixed:
			add(g.Scale(t.k, in.A), l.form(in.B))
		default:
			add(g.Scale(t.k, in.B), l.form(in.A))
		}
	}
	f.entries = mergeEntries(g, f.entries)
	if l.uses[root] > 1 && len(f.entries) > 0 {
		l.forms[root] = f
	}
	return f
}

// mergeEntries sorts entries, and leaves one for each variable whose coefficients do not cancel.
func mergeEntries(g *tape.Graph, entries []entry) []entry {
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.variable, b.variable) })
	merged := entries[:0]
	for _, e := range entries {
		if last := len(merged) - 1; last >= 0 && merged[last].variable == e.variable {
			merged[last].coef = g.Add(merged[last].coef, e.coef)
		} else {
			merged = append(merged, e)
		}
	}
	return slices.DeleteFunc(merged, func(e entry) bool { return e.coef == tape.Zero })
}

// at returns the form's value when the variables are x.
func (f form) at(g *tape.Graph, x []node) node {
	sum := f.offset
	for _, e := range f.entries {
		sum = g.AddProduct(sum, e.coef, x[e.variable])
	}
	return sum
}

// A selection is a set of leaves that only shrinks, on its way to being one in which formulas are affine.
type selection struct {
	g *tape.Graph
	// witness holds, by node, a selected leaf that it depended on when last
	// asked, or Zero if it depends on none. A selected leaf is its own witness.
	witness []node
}

func newSelection(g *tape.Graph, leaves []node) *selection {
	s := &selection{g, make([]node, g.Len())}
	for _, leaf := range leaves {
		s.witness[leaf] = leaf
	}
	var buf [2]node
	for n := range node(g.Len()) {
		for _, a := range g.Operands(&buf, n) {
			s.witness[n] = max(s.witness[n], s.witness[a])
		}
	}
	return s
}

// touches reports whether n depends on a selected leaf.
func (s *selection) touches(n node) bool {
	w := s.witness[n]
	if w == tape.Zero || s.witness[w] == w {
		return w != tape.Zero
	}
	var buf [2]node
	s.witness[n] = tape.Zero
	for _, a := range s.g.Operands(&buf, n) {
		if s.touches(a) {
			s.witness[n] = s.witness[a]
			return true
		}
	}
	return false
}

// drop deselects every leaf that n depends on.
func (s *selection) drop(n node) {
	if s.witness[n] == tape.Zero {
		return
	}
	s.witness[n] = tape.Zero
	var buf [2]node
	for _, a := range s.g.Operands(&buf, n) {
		s.drop(a)
	}
}

// divide returns those of the leaves that are still selected, and the others.
func (s *selection) divide(leaves []node) (kept, dropped []node) {
	for _, leaf := range leaves {
		if s.touches(leaf) {
			kept = append(kept, leaf)
		} else {
			dropped = append(dropped, leaf)
		}
	}
	return kept, dropped
}

// untangle drops one side of each product that has an affine side and depends on
// the selection twice. It keeps the affine side or, of two, the more local one:
// that with the leaf which enters the fewest such products. It reports whether it dropped any.
func (s *selection) untangle(l *linearity) (dropped bool) {
	g := s.g
	tangled := func(n node) bool {
		in := g.At(n)
		return in.Op == tape.Mul && l.uses[n] > 0 && in.A != in.B && min(l.degrees[in.A], l.degrees[in.B]) == affine
	}
	last := node(min(len(s.witness), len(l.degrees)) - 1)
	load := make([]float64, last+1)
	var buf [2]node
	for n := last; n > tape.One; n-- {
		if tangled(n) {
			load[n]++
		}
		for _, a := range g.Operands(&buf, n) {
			load[a] += load[n]
		}
	}
	for n := range last + 1 {
		if l.number[n] > 0 {
			continue
		}
		load[n] = math.Inf(1)
		for _, a := range g.Operands(&buf, n) {
			load[n] = min(load[n], load[a])
		}
		if in := g.At(n); tangled(n) && s.touches(in.A) && s.touches(in.B) {
			if cmp.Or(cmp.Compare(l.degrees[in.A], l.degrees[in.B]), cmp.Compare(load[in.A], load[in.B])) < 0 {
				s.drop(in.B)
			} else {
				s.drop(in.A)
			}
			dropped = true
		}
	}
	return dropped
}
