package nest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/loupe/loupe/internal/tape"
)

// A row is the factor exp(−½·weight·form²).
type row struct {
	weight node
	form
}

// factorise returns rows with the same product, up to a factor free of the n
// variables. Row j is the conditional of variable j given the later ones: its
// form leaves out variable j, whose coefficient is 1. A weight is Zero if no row
// confines the variable.
//
// If it must be exact, small fronts, as in chains and trees, are eliminated by
// Givens rotations. That is a square-root information filter, and loses nothing where
// one variance is far below another. The rest goes to Cholesky's method, at a third of the cost.
func factorise(g *tape.Graph, rows []row, n int, exact bool) []row {
	const smallFront, mostRows = 1500, 64 // rows times columns squared
	fronts, conditionals := make([][]row, n), make([]row, n)
	place := func(r row) {
		if len(r.entries) > 0 {
			fronts[r.entries[0].variable] = append(fronts[r.entries[0].variable], r)
		}
	}
	for _, r := range rows {
		place(r)
	}
	deferred, seen := make([]bool, n), make([]int, n)
	var left []row
	for j := range fronts {
		front, width := fronts[j], 0
		fronts[j] = nil
		for _, r := range front {
			for _, e := range r.entries {
				if seen[e.variable] != j+1 {
					seen[e.variable], width = j+1, width+1
				}
			}
		}
		if !exact || deferred[j] || len(front)*width*width > smallFront || len(front) > mostRows {
			for _, r := range front {
				for _, e := range r.entries {
					deferred[e.variable] = true
				}
			}
			left = append(left, front...)
			continue
		}
		if len(front) == 0 {
			continue
		}
		slices.SortStableFunc(front, func(a, b row) int { return cmp.Compare(len(a.entries), len(b.entries)) })
		pivot := front[0]
		for _, r := range front[1:] {
			var rest row
			pivot, rest = givens(g, pivot, r)
			place(rest)
		}
		lead := pivot.entries[0].coef
		conditionals[j] = row{g.Mul(pivot.weight, g.Mul(lead, lead)), combine(g, g.Unary(tape.Inv, lead), pivot.tail(), tape.Zero, form{})}
	}
	if len(left) > 0 {
		cholesky(g, conditionals, left, deferred)
	}
	return conditionals
}

func (f form) tail() form { return form{f.entries[1:], f.offset} }

// combine returns a·x + b·y.
func combine(g *tape.Graph, a node, x form, b node, y form) form {
	if a == tape.One && b == tape.Zero {
		return x
	}
	entries := make([]entry, 0, len(x.entries)+len(y.entries)+1)
	for _, e := range x.entries {
		entries = append(entries, entry{e.variable, g.Mul(a, e.coef)})
	}
	for _, e := range y.entries {
		entries = append(entries, entry{e.variable, g.Mul(b, e.coef)})
	}
	return form{mergeEntries(g, entries), g.AddProduct(g.Mul(a, x.offset), b, y.offset)}
}

// givens rotates two rows that start with one variable, without square roots
// (Gentleman 1973). The pivot has that variable's coefficient 1, and the rest has none.
func givens(g *tape.Graph, x, y row) (pivot, rest row) {
	a, b := x.entries[0].coef, y.entries[0].coef
	xa, yb := g.Mul(x.weight, a), g.Mul(y.weight, b)
	pivot.weight = g.AddProduct(g.Mul(xa, a), yb, b)
	variance := g.Unary(tape.Inv, pivot.weight)
	pivot.form = combine(g, g.Mul(xa, variance), x.tail(), g.Mul(yb, variance), y.tail())
	pivot.entries = slices.Insert(pivot.entries, 0, entry{x.entries[0].variable, tape.One})
	if len(x.entries)+len(y.entries) > 2 {
		rest = row{g.Mul(g.Mul(x.weight, variance), y.weight), combine(g, a, y.tail(), g.Scale(-1, b), x.tail())}
	}
	return pivot, rest
}

// lostPivot is the share of its diagonal entry below which a pivot is mostly rounding error.
const lostPivot = 1e-13

// cholesky fills in the conditionals of the deferred variables from the normal
// equations of rows, by a left-looking LDLᵀ. A lost pivot is NaN.
func cholesky(g *tape.Graph, conditionals, rows []row, deferred []bool) {
	n := int32(len(conditionals))
	columns := normalEquations(g, rows, n)
	type update struct{ column, from int32 }
	updates, work := make([][]update, n+1), make([]node, n+1)
	var pattern []int32
	seen := make([]int32, n+1)
	for j := range n {
		if !deferred[j] {
			continue
		}
		pattern = pattern[:0]
		add := func(i int32, a, b node) {
			if seen[i] != j+1 {
				seen[i], work[i], pattern = j+1, tape.Zero, append(pattern, i)
			}
			work[i] = g.AddProduct(work[i], a, b)
		}
		add(j, tape.Zero, tape.Zero)
		add(n, tape.Zero, tape.Zero)
		for _, e := range columns[j] {
			add(e.variable, tape.One, e.coef)
		}
		diagonal := work[j]
		for _, u := range updates[j] {
			multiplier := g.Scale(-1, conditionals[u.column].entries[u.from].coef)
			for _, e := range columns[u.column][u.from:] {
				add(e.variable, multiplier, e.coef)
			}
		}
		slices.Sort(pattern)
		c := row{weight: work[j]}
		if len(updates[j]) > 0 {
			c.weight = g.Add(c.weight, g.Unary(tape.Guard, g.AddScaled(c.weight, -lostPivot, diagonal)))
		}
		variance := g.Unary(tape.Inv, c.weight)
		columns[j] = columns[j][:0]
		for at, i := range pattern[1:] {
			columns[j] = append(columns[j], entry{i, work[i]})
			c.entries, updates[i] = append(c.entries, entry{i, g.Mul(work[i], variance)}), append(updates[i], update{j, int32(at)})
		}
		last := len(c.entries) - 1
		c.offset, c.entries = c.entries[last].coef, c.entries[:last]
		conditionals[j] = c
	}
}

// normalEquations returns the lower triangle of Σ weight·a·aᵀ by column, in
// pieces to be added up. The offsets stand as variable n. Weights are summed
// before a shared multiplier is applied, so fixed weights are pooled once.
func normalEquations(g *tape.Graph, rows []row, n int32) [][]entry {
	type cell struct {
		column, row int32
		a, b        node // the coefficients, without their numbers
	}
	sums := map[cell]node{}
	for _, r := range rows {
		weightedOffset := g.Mul(r.weight, r.offset)
		for at, e := range r.entries {
			k, a := g.Split(e.coef)
			for _, f := range r.entries[at:] {
				l, b := g.Split(f.coef)
				c := cell{e.variable, f.variable, a, b}
				sums[c] = g.AddScaled(sums[c], k*l, r.weight)
			}
			c := cell{e.variable, n, a, tape.One}
			sums[c] = g.AddScaled(sums[c], k, weightedOffset)
		}
	}
	columns := make([][]entry, n)
	for _, c := range slices.SortedFunc(maps.Keys(sums), func(x, y cell) int {
		return cmp.Or(cmp.Compare(x.column, y.column), cmp.Compare(x.row, y.row), cmp.Compare(x.a, y.a), cmp.Compare(x.b, y.b))
	}) {
		columns[c.column] = append(columns[c.column], entry{c.row, g.Mul(sums[c], g.Mul(c.a, c.b))})
	}
	return columns
}
