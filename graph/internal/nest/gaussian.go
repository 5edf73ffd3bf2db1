package nest

import (
	"fmt"
	"slices"

	"github.com/loupe/loupe/graph/schedule"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/tape"
)

// A gaussian writes a layer as x = T(θ, z), where θ is all that is outside it.
// T is the affine map under which z is standard normal, if the layer's other terms
// are replaced by Gaussian sites. Then
//
//	log p(θ, z) = log p(θ, T(θ, z)) + log |∂T/∂z|.
//
// That holds whatever the sites are. Good ones make z nearly independent of θ,
// however the model is centred (Osmundsen, Kleppe and Liesenfeld, Importance
// sampling-based transport map Hamiltonian Monte Carlo, 2021). A z on which no
// site depends is exactly standard normal, and is integrated out. With no sites
// all are, and this is exact elimination.
type gaussian struct {
	g            *tape.Graph
	leaves       []node // in the order of elimination
	conditionals []row
	corrections  []correction
	whitened     []node // by leaf: its z if that is sampled, and otherwise Zero
	means        []node // T where the other z are 0
	sites        []site
	// Only where a leaf has no distribution: each leaf's variable, and its precision given all the others.
	variables []int32
	diagonals []node

	covariances map[[2]int32]node
}

// A site stands in for the terms that depend on a projection η, as exp(−½·precision·(η − centre)²).
type site struct {
	tap               node // η, as those terms see it
	precision, centre node // parameters
}

// A correction applies a row so wide that it would fill the factorisation. In
// the coordinates z that whiten the rows before it, it is exp(−½·weight·(offset + u·z)²).
type correction struct {
	u             []node
	shift, shrink node // z = ζ − u·(shift + shrink·u·ζ) whitens it too
	logScale      node // the log of that map's determinant
}

const (
	wideRow  = 128 // entries
	mostWide = 4   // rows that are worth a correction each
)

// transport eliminates or whitens some leaves, and returns nil if that needs
// more than budget products. It taps the projections in terms.
func (m *model) transport(terms []term, leaves, barred []node, budget float64) (*gaussian, error) {
	g := m.g
	d := divide(g, terms, squaresOf(g, terms), leaves, barred)
	l := &gaussian{g: g}
	rows := make([]row, 0, len(d.squares)+len(d.projections))
	for _, q := range d.squares {
		rows = append(rows, row{q.weight, d.form(q.residual)})
	}
	for _, eta := range d.projections {
		s, f := site{g.Unary(tape.Tap, eta), g.PositiveLeaf(), g.Leaf()}, d.form(eta)
		l.sites, rows = append(l.sites, s), append(rows, row{s.precision, form{f.entries, g.Sub(f.offset, s.centre)}})
	}
	order, ok := eliminationOrder(rows, len(d.squares), len(leaves), budget)
	if !ok {
		return nil, nil
	}
	rank, sampled := make([]int32, len(leaves)), make([]bool, len(leaves))
	for j, v := range order {
		rank[v], l.leaves = int32(j), append(l.leaves, leaves[v])
	}
	for i := range rows {
		rows[i].entries = slices.Clone(rows[i].entries)
		for at, e := range rows[i].entries {
			rows[i].entries[at].variable = rank[e.variable]
			sampled[rank[e.variable]] = sampled[rank[e.variable]] || i >= len(d.squares)
		}
		rows[i].entries = mergeEntries(g, rows[i].entries)
	}
	m.noteDiagonals(l, rows)
	narrow, wide := separateWide(rows)
	l.conditionals, l.whitened = factorise(g, narrow, len(leaves), len(l.sites) == 0), make([]node, len(leaves))
	for j, c := range l.conditionals {
		if w, ok := g.Value(c.weight); ok && !(w > 0) {
			if len(wide) > 0 {
				return nil, nil
			}
			return nil, m.improper(l.leaves[j])
		}
		if sampled[j] || len(wide) > 0 && len(l.sites) > 0 {
			l.whitened[j] = g.Leaf()
			for _, e := range c.entries {
				sampled[e.variable] = true
			}
		}
	}
	for _, r := range wide {
		l.correct(r)
	}
	l.means = l.colour(l.whitened)

	r := g.RewriterOf(d.projections)
	for k, eta := range d.projections {
		r.Replace(eta, l.sites[k].tap)
	}
	for _, i := range d.others {
		terms[i].n = r.Of(terms[i].n)
	}
	return l, nil
}

// noteDiagonals keeps what shows whether the rows confine flat leaves.
func (m *model) noteDiagonals(l *gaussian, rows []row) {
	if !slices.Contains(m.owner, none) {
		return
	}
	variables := make(map[node]int32, len(m.coordinates))
	for _, c := range m.coordinates {
		variables[c.leaf] = c.variable
	}
	for _, leaf := range l.leaves {
		l.variables = append(l.variables, variables[leaf])
	}
	l.diagonals = make([]node, len(l.leaves))
	for _, r := range rows {
		for _, e := range r.entries {
			l.diagonals[e.variable] = l.g.AddProduct(l.diagonals[e.variable], r.weight, l.g.Mul(e.coef, e.coef))
		}
	}
}

// separateWide sets aside the wide rows, if they are few.
func separateWide(rows []row) (narrow, wide []row) {
	isWide := func(r row) bool { return len(r.entries) > wideRow }
	for _, r := range rows {
		if isWide(r) {
			wide = append(wide, r)
		}
	}
	if len(wide) == 0 || len(wide) > mostWide {
		return rows, nil
	}
	return slices.DeleteFunc(slices.Clone(rows), isWide), wide
}

// eliminationOrder returns an order with little fill, unless that is over
// budget. The rows from exact on are sites, whose variables go last if they are few.
func eliminationOrder(rows []row, exact, n int, budget float64) (order []int32, ok bool) {
	const few = 48
	topology := &schedule.Graph{Size: slices.Repeat([]int32{1}, n), Start: []int32{0}}
	for _, r := range rows[exact:] {
		for _, e := range r.entries {
			topology.Last = append(topology.Last, e.variable)
		}
	}
	if topology.Last = slices.Compact(slices.Sorted(slices.Values(topology.Last))); len(topology.Last) > few || len(topology.Last) == n {
		topology.Last = nil
	}
	narrow, _ := separateWide(rows)
	for i, r := range narrow {
		for _, e := range r.entries {
			topology.Edges = append(topology.Edges, e.variable)
		}
		topology.Start, topology.Nodes = append(topology.Start, int32(len(topology.Edges))), append(topology.Nodes, int32(i))
		budget -= float64(len(r.entries)*len(r.entries)) / 8 // most of the normal equations is done once
	}
	if budget < 0 {
		return nil, false
	}
	tree := schedule.ForGaussians(topology)
	for c := range int32(tree.Len()) {
		order = append(order, tree.Frontal(c)...)
	}
	_, products := tree.Cholesky(topology.Size)
	return order, products <= budget
}

func (l *gaussian) deviation(j int) node {
	return l.g.Unary(tape.Inv, l.g.Unary(tape.Sqrt, l.conditionals[j].weight))
}

func dot(g *tape.Graph, x, y []node) node {
	sum := tape.Zero
	for i := range x {
		sum = g.AddProduct(sum, x[i], y[i])
	}
	return sum
}

// along returns z + step·u.
func along(g *tape.Graph, z []node, step node, u []node) []node {
	moved := make([]node, len(z))
	for j := range z {
		moved[j] = g.AddProduct(z[j], step, u[j])
	}
	return moved
}

// colour returns T(θ, z).
func (l *gaussian) colour(z []node) []node {
	g := l.g
	for _, c := range slices.Backward(l.corrections) {
		z = along(g, z, g.Scale(-1, g.AddProduct(c.shift, c.shrink, dot(g, c.u, z))), c.u)
	}
	x := make([]node, len(z))
	for j, c := range slices.Backward(l.conditionals) {
		x[j] = g.Scale(-1, c.at(g, x))
		if z[j] != tape.Zero {
			x[j] = g.AddProduct(x[j], z[j], l.deviation(j))
		}
	}
	return x
}

// whiten returns the sampled z as formulas of the leaves: the inverse of colour.
func (l *gaussian) whiten() []node {
	g := l.g
	z := make([]node, len(l.leaves))
	for j, c := range l.conditionals {
		if l.whitened[j] != tape.Zero {
			z[j] = g.Mul(g.Add(l.leaves[j], c.at(g, l.leaves)), g.Unary(tape.Sqrt, c.weight))
		}
	}
	for _, c := range l.corrections {
		z = along(g, z, c.shift, c.u)
		z = along(g, z, g.Mul(g.Mul(c.shrink, g.Unary(tape.Exp, g.Scale(-1, c.logScale))), dot(g, c.u, z)), c.u)
	}
	return z
}

// correct adds the correction of a wide row.
func (l *gaussian) correct(r row) {
	g := l.g
	u := make([]node, len(l.leaves))
	for _, e := range r.entries {
		u[e.variable] = e.coef
	}
	for j, c := range l.conditionals {
		for _, e := range c.entries {
			u[e.variable] = g.AddProduct(u[e.variable], g.Scale(-1, e.coef), u[j])
		}
		u[j] = g.Mul(u[j], l.deviation(j))
	}
	for _, c := range l.corrections {
		u = along(g, u, g.Scale(-1, g.Mul(c.shrink, dot(g, c.u, u))), c.u)
	}
	offset, length := r.at(g, l.colour(make([]node, len(u)))), dot(g, u, u)
	precision := g.AddProduct(tape.One, r.weight, length)
	logScale := g.Scale(-0.5, g.Unary(tape.Log, precision))
	l.corrections = append(l.corrections, correction{
		u: u, shift: g.Div(g.Mul(r.weight, offset), precision), logScale: logScale,
		shrink: g.Div(g.Sub(tape.One, g.Unary(tape.Exp, logScale)), length),
	})
}

// logJacobian returns log |∂T/∂z|, and the integral over each z that is not sampled.
func (l *gaussian) logJacobian() node {
	g := l.g
	sum, integrated := tape.Zero, 0.0
	for j, c := range l.conditionals {
		sum = g.AddScaled(sum, -0.5, g.Unary(tape.Log, c.weight))
		if l.whitened[j] == tape.Zero {
			integrated++
		}
	}
	for _, c := range l.corrections {
		sum = g.Add(sum, c.logScale)
	}
	return g.Add(sum, g.Const(integrated*special.LogSqrt2Pi))
}

// unresolved returns the number of leaves whose conditional deviation is so far
// below their mean that rounding it would show in the density.
func (l *gaussian) unresolved() node {
	const resolution = 1e-13
	g, count, means := l.g, tape.Zero, l.colour(make([]node, len(l.leaves)))
	for j, c := range l.conditionals {
		excess := g.AddScaled(g.Const(-1), resolution*resolution, g.Mul(c.weight, g.Mul(means[j], means[j])))
		count = g.Add(count, g.Unary(tape.Step, excess))
	}
	return count
}

// covariance returns that of leaves i and j given θ and the sampled z, by the
// recursion of Takahashi, Fagan and Chen (1973). The layer must have no corrections.
func (l *gaussian) covariance(i, j int32) node {
	i, j = min(i, j), max(i, j)
	if l.whitened[i] != tape.Zero || l.whitened[j] != tape.Zero {
		return tape.Zero
	}
	sum, ok := l.covariances[[2]int32{i, j}]
	if ok {
		return sum
	}
	g := l.g
	if i == j {
		sum = g.Unary(tape.Inv, l.conditionals[i].weight)
	}
	for _, e := range l.conditionals[i].entries {
		sum = g.AddProduct(sum, g.Scale(-1, e.coef), l.covariance(e.variable, j))
	}
	if l.covariances == nil {
		l.covariances = make(map[[2]int32]node, 2*len(l.leaves))
	}
	l.covariances[[2]int32{i, j}] = sum
	return sum
}

// withGaussians returns m with the layers eliminated as far as they are exact,
// and if whiten is set, whitened where that helps. It is nil if that is over budget.
func (m *model) withGaussians(terms []term, layers []layer, whiten bool, budget float64) (*model, error) {
	g, terms := m.g, slices.Clone(terms)
	m = m.clone()
	sets := make([][]node, len(layers))
	for i, l := range layers {
		if sets[i] = l.leaves; !whiten || !l.whitens {
			inexact := slices.Sorted(slices.Values(l.inexact))
			sets[i] = slices.DeleteFunc(slices.Clone(l.leaves), func(leaf node) bool {
				_, found := slices.BinarySearch(inexact, leaf)
				return found
			})
		}
	}
	// Outer layers go first, so that the inner ones are built on their taps.
	for i, leaves := range slices.Backward(sets) {
		if len(leaves) == 0 {
			continue
		}
		l, err := m.transport(terms, leaves, slices.Concat(sets[:i]...), budget)
		if l == nil {
			return nil, err
		}
		m.gaussians = append(m.gaussians, l)
	}
	m.density = total(g, terms)
	var atMeans []definition
	for _, l := range slices.Backward(m.gaussians) {
		m.density = g.Add(m.density, l.logJacobian())
		z, eliminated := slices.Clone(l.whitened), []node(nil)
		for j, leaf := range l.leaves {
			mean := l.means[j]
			if z[j] == tape.Zero {
				// The density is stationary in this leaf, so its gradient need not pass through the mean.
				mean, z[j], eliminated = g.Unary(tape.Detach, mean), m.normal(), append(eliminated, leaf)
			}
			atMeans = append(atMeans, definition{leaf, mean})
		}
		for j, draw := range l.colour(z) {
			m.draws = append(m.draws, definition{l.leaves[j], draw})
		}
		m.remove(eliminated)
		if len(eliminated) > 0 {
			m.nesting = append(m.nesting, fmt.Sprintf("%d Gaussian coordinates eliminated", len(eliminated)))
		}
		if n := len(l.leaves) - len(eliminated); n > 0 {
			m.nesting = append(m.nesting, fmt.Sprintf("%d coordinates whitened by the Gaussian solver", n))
		}
	}
	r := rewriter(g, atMeans)
	m.density = r.Of(m.density)
	for _, l := range m.gaussians {
		for k := range l.sites {
			l.sites[k].tap = r.Of(l.sites[k].tap)
		}
	}
	return m, nil
}
