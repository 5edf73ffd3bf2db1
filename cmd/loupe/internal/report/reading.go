package report

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/plotter"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
)

// A gauge says that a variable is Gaussian about a linear function of one other.
type gauge struct {
	of   graph.Var
	form *belief.Form // over y and then x: y = B − A·x + noise
}

// An element is one coordinate of each member of a group.
type element struct {
	group int32
	d     int
}

// findGauges notes which readings measure which variables. A reading y with
// y[i] = x[d] + noise is drawn on the chart of x[d].
func (r *run) findGauges() {
	var last factor.Factor
	var form *belief.Form
	for f, vars := range r.Graph.Factors() {
		if len(vars) != 2 {
			continue
		}
		y, x := vars[0], vars[1]
		ys, xs := r.groupOf[y.Index()], r.groupOf[x.Index()]
		if r.groups[ys].observed == 0 || r.groups[xs].observed > 0 || len(r.groups[xs].members) == 1 || !r.chosen[x.Index()] {
			continue
		}
		if f != last {
			last, form = f, r.formOf(f)
		}
		if form == nil {
			continue
		}
		if r.gauges == nil {
			r.gauges, r.gaugedBy = make([]gauge, len(r.chosen)), map[element][]measurement{}
		}
		g := gauge{x, form}
		r.gauges[y.Index()] = g
		for i, value := range y.Reading() {
			if d := g.picks(i); d >= 0 {
				at := element{xs, d}
				r.gaugedBy[at] = append(r.gaugedBy[at], measurement{int32(x.Index()), ys, value})
				r.overlaid[element{ys, i}] = true
			}
		}
	}
}

// formOf returns a linear conditional's form at the run's parameters, and otherwise nil.
func (r *run) formOf(f factor.Factor) *belief.Form {
	_, conditional := f.(factor.Conditional)
	if _, linear := f.(factor.Linear); !linear || !conditional {
		return nil
	}
	if p, ok := f.(factor.Parametric); ok && len(p.Params()) > 0 {
		var err error
		if f, err = p.Bind(r.Values); err != nil {
			return nil
		}
	}
	return f.(factor.Linear).Form()
}

// row returns the part of A that gives y[i].
func (g gauge) row(i int) []float64 {
	return g.form.A[i*g.form.Dim:][len(g.form.B):g.form.Dim]
}

// picks returns d if y[i] = x[d] + noise, and otherwise −1.
func (g gauge) picks(i int) int {
	row := g.row(i)
	if d := floats.MinIdx(row); g.form.B[i] == 0 && row[d] == -1 && floats.Norm(row, 1) == 1 {
		return d
	}
	return -1
}

// A measurement is a direct reading of one element of a variable.
type measurement struct {
	of, source int32 // a variable, and the reading's group
	value      float64
}

// measurements returns the direct readings of element d along a track, and their name.
func (r *run) measurements(t *track, d int) (points plotter.XYs, source string) {
	all := r.gaugedBy[element{r.groupOf[t.at[0].v.Index()], d}]
	if len(all) == 0 {
		return nil, ""
	}
	x := make([]float64, len(r.chosen))
	floats.AddConst(math.NaN(), x)
	for _, e := range t.at {
		x[e.v.Index()] = e.x
	}
	sources := map[int32]bool{}
	for _, m := range all {
		if !math.IsNaN(x[m.of]) {
			points, sources[m.source] = append(points, plotter.XY{X: x[m.of], Y: m.value}), true
		}
	}
	slices.SortStableFunc(points, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
	for g := range sources {
		if len(sources) == 1 {
			return points, label(r.groups[g].name)
		}
	}
	return points, "readings"
}

// signals returns, for a track of linear readings of Gaussians, what they would be without their noise.
func (r *run) signals(t *track) []ribbon {
	dim := min(t.at[0].v.Dim(), maxElements)
	return r.ribbons(t, dim, func(dst []interval, y graph.Var) []interval {
		g := r.gauges[y.Index()]
		if g.form == nil || !r.read(g.of).Gaussian() || r.err != nil {
			return dst
		}
		for i := range dim {
			row, variance := g.row(i), 0.0
			for j, a := range row {
				variance += a * floats.Dot(row, r.p.Cov[j*len(row):][:len(row)])
			}
			dst = append(dst, gaussianInterval(g.form.B[i]-floats.Dot(row, r.p.Mean), math.Sqrt(max(0, variance))))
		}
		return dst
	})
}
