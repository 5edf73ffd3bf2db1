package nest

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/tape"
)

// poolSquares replaces normal terms that share a weight by fewer that have the
// same sum. Their residuals are A·x, for a matrix of numbers and some formulas x,
// and ‖A·x‖ = ‖R·x‖ where A = QR. So a regression costs the same at any number of rows.
func (m *model) poolSquares() {
	const longest, mostLong = 1 << 10, 64 // steps in the expansion of one residual; and those that may take more
	g, long := m.g, 0
	var kept []term
	groups := map[node]*pool{}
	for _, t := range split(g, m.density) {
		s, ok := asSquare(g, t)
		var row []term
		if ok = ok && long < mostLong; ok {
			if row, ok = expand(nil, g, s.residual, longest); !ok {
				long++
			}
		}
		if !ok {
			kept = append(kept, t)
			continue
		}
		k, weight := g.Split(s.weight)
		for i := range row {
			row[i].k *= math.Sqrt(k)
		}
		if groups[weight] == nil {
			groups[weight] = &pool{}
		}
		p := groups[weight]
		p.terms, p.rows, p.entries = append(p.terms, t), append(p.rows, row), p.entries+len(row)
	}
	changed := false
	for _, weight := range slices.Sorted(maps.Keys(groups)) {
		p := groups[weight]
		rows := p.triangulate()
		if rows == nil {
			kept = append(kept, p.terms...)
		}
		for _, row := range rows {
			kept, changed = append(kept, square{weight, total(g, row)}.term(g)), true
		}
	}
	if changed {
		m.density = total(g, kept)
	}
}

// A pool is the rows of A that share one weight.
type pool struct {
	terms   []term
	rows    [][]term
	entries int
}

// triangulate returns the rows of R, or nil if they would not be much smaller
// than A. It rotates one sparse row in at a time (George and Heath 1980), with
// the rarest columns first.
func (p *pool) triangulate() [][]term {
	const fewest, effort = 8, 400 // rows; and operations for each entry of A
	if len(p.rows) < fewest {
		return nil
	}
	count := map[node]int{}
	for _, row := range p.rows {
		for _, t := range row {
			count[t.n]++
		}
	}
	if 3*len(count) > 2*len(p.rows) {
		return nil
	}
	count[tape.One] = len(p.rows) + 1
	columns := slices.SortedFunc(maps.Keys(count), func(a, b node) int { return cmp.Or(cmp.Compare(count[a], count[b]), cmp.Compare(a, b)) })
	for i, n := range columns {
		count[n] = i
	}
	// Until the end, a term's node is the number of its column.
	r, budget := make([][]term, len(columns)), effort*p.entries
	var spare [2][]term
	for _, row := range p.rows {
		for i := range row {
			row[i].n = node(count[row[i].n])
		}
		slices.SortFunc(row, func(a, b term) int { return cmp.Compare(a.n, b.n) })
		for len(row) > 0 && budget > 0 {
			pivot := &r[row[0].n]
			if *pivot == nil {
				*pivot = slices.Clone(row)
				break
			}
			budget -= len(*pivot) + len(row)
			top, bottom := rotate(spare[0][:0], spare[1][:0], *pivot, row)
			spare, *pivot, row = [2][]term{*pivot, row}, top, bottom
		}
	}
	r, entries := slices.DeleteFunc(r, func(row []term) bool { return row == nil }), 0
	for _, row := range r {
		entries += len(row)
		for i := range row {
			row[i].n = columns[row[i].n]
		}
	}
	if budget <= 0 || 2*entries > p.entries {
		return nil
	}
	return r
}

// rotate appends the Givens rotation of two rows that start in one column. The bottom row leaves that column.
func rotate(top, bottom, x, y []term) ([]term, []term) {
	const cancelled = 0x1p-50
	length := math.Hypot(x[0].k, y[0].k)
	c, s := x[0].k/length, y[0].k/length
	top = append(top, term{length, x[0].n})
	for x, y = x[1:], y[1:]; len(x)+len(y) > 0; {
		var a, b term
		switch {
		case len(y) == 0 || len(x) > 0 && x[0].n < y[0].n:
			a, x = x[0], x[1:]
		case len(x) == 0 || y[0].n < x[0].n:
			b, y = y[0], y[1:]
		default:
			a, b, x, y = x[0], y[0], x[1:], y[1:]
		}
		column := max(a.n, b.n)
		top = append(top, term{c*a.k + s*b.k, column})
		if k := c*b.k - s*a.k; math.Abs(k) > cancelled*math.Abs(c*b.k) {
			bottom = append(bottom, term{k, column})
		}
	}
	return top, bottom
}
