package ep

import (
	"math"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/internal/gauss"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A gaussian is the marginal moments of the fixed point q, by coordinate of the model.
type gaussian struct{ means, variances []float64 }

// A residual is all that the fixed point q leaves out of the joint density p, once
// the leaves are integrated out of both:
//
//	p(x) = Z_EP · q(x) · exp(r(x)),  r = Σ log(factor / stand-in).
//
// Points are deviations from q's mean, in a matrix with the rows of root and a
// column for each lane.
type residual struct {
	root   *gauss.Root
	rows   []int // by coordinate; −1 for a leaf, or if it is observed
	pieces []piece
}

// A piece is one term of a residual: a site, a transition or a leaf.
type piece struct {
	node  int32             // in the whole
	basis []expr.Projection // on rows; each has variance 1 under q
	// logRatio is the term, on a block of the projections, which it may overwrite.
	logRatio func(w *worker, dst []float64, z [][]float64)
	table    *table // nil unless it has one projection, and is finite all along it
}

// newResidual finds the residual of sol. logMeans is log E[site / stand-in], by site.
func (sol *solution) newResidual(q gaussian, leaves []leaf, logMeans []float64) (*residual, error) {
	isLeaf := make([]bool, len(q.means))
	for _, l := range leaves {
		isLeaf[l.coordinate] = true
	}
	res, err := sol.layOutResidual(isLeaf)
	if err != nil {
		return nil, err
	}
	for i := range leaves {
		res.addLeaf(&leaves[i], q)
	}
	var coordinates []int
	for i := range int32(len(sol.sites)) {
		if u := sol.sites[i].unit; i == sol.units[u].first {
			coordinates = sol.coordinatesOf(coordinates[:0], sol.Scope(u))
		}
		if c, _, _, ok := sol.wall(i, coordinates); !ok || !isLeaf[c] {
			res.addSite(sol.run, i, coordinates, logMeans[i])
		}
	}
	for _, t := range sol.transitions {
		if err := res.addTransition(sol.run, t, q); err != nil {
			return nil, err
		}
	}
	_, err = sol.each(len(res.pieces), func(w *worker, i int32) (float64, error) {
		res.pieces[i].tabulate(w)
		return 0, nil
	})
	return res, err
}

// layOutResidual returns a residual with no pieces, that has a row for each free coordinate but the leaves.
func (sol *solution) layOutResidual(isLeaf []bool) (*residual, error) {
	vars := slices.DeleteFunc(slices.Clone(sol.Vars), func(v int32) bool {
		return !slices.Contains(isLeaf[sol.Offset[v]:sol.Offset[v+1]], false)
	})
	root, err := sol.q.(*gauss.Solution).Root(vars)
	if err != nil {
		return nil, err
	}
	res := &residual{root: root, rows: slices.Repeat([]int{-1}, len(isLeaf))}
	for _, v := range vars {
		for d := range sol.Dim(v) {
			if c := int(sol.Offset[v]) + d; !isLeaf[c] {
				res.rows[c] = root.Row(v) + d
			}
		}
	}
	return res, nil
}

// standardise returns Σ coef·x / sd on rows, where x are the given coordinates. It is 0 if sd is.
func (res *residual) standardise(coordinates []int, coef []float64, sd float64) (p expr.Projection) {
	if sd == 0 {
		return p
	}
	p.Index, p.Coef = make([]int, len(coef)), make([]float64, len(coef))
	for i, c := range coordinates {
		p.Index[i], p.Coef[i] = res.rows[c], coef[i]/sd
	}
	return p
}

func (res *residual) addLeaf(l *leaf, q gaussian) {
	sd, _ := l.leadSpread(q)
	logRatio := func(_ *worker, dst []float64, z [][]float64) {
		vec.Affine(z[0], sd, z[0], 0)
		l.logRatio(dst, q, z[0])
	}
	basis := []expr.Projection{res.standardise(l.lead.Index, l.lead.Coef, sd)}
	res.pieces = append(res.pieces, piece{node: l.node, basis: basis, logRatio: logRatio})
}

// addSite adds site i, whose group has the given coordinates.
func (res *residual) addSite(r *run, i int32, coordinates []int, logMean float64) {
	s := &r.sites[i]
	mean, cov := r.belief(i)
	basis, sds := make([]expr.Projection, s.Dim()), make([]float64, s.Dim())
	for d, p := range s.Basis {
		own := make([]int, len(p.Index))
		for k, column := range p.Index {
			own[k] = coordinates[column]
		}
		sds[d] = math.Sqrt(max(cov[d*s.Dim()+d], 0))
		basis[d] = res.standardise(own, p.Coef, sds[d])
	}
	logRatio := func(w *worker, dst []float64, z [][]float64) {
		for d, sd := range sds {
			vec.Affine(z[d], sd, z[d], 0)
		}
		w.LogRatio(dst, r.standIn(i, r.state), r.functions[i], r.bases[i], mean, z)
		vec.Affine(dst, 1, dst, -logMean)
	}
	res.pieces = append(res.pieces, piece{node: s.node, basis: basis, logRatio: logRatio})
}

// addTransition adds a transition's density over that of its linearisation.
func (res *residual) addTransition(r *run, t transition, q gaussian) error {
	node := r.units[t.unit].node
	exact, ok := factor.DensityOf(t.Generative)
	if !ok {
		return r.doubtAt(node, "it has no density, so its linearisation cannot be tested: give each of its coordinates some noise")
	}
	linear, _ := factor.DensityOf(r.in.Factors[r.Kind[t.unit]])
	columns, free := distinctColumns(nil, nil, r.Graph, r.Scope(t.unit))
	point, coordinates := r.Point(nil, t.unit, r.in.Values), r.coordinatesOf(nil, free)
	var basis []expr.Projection
	for _, c := range coordinates {
		basis = append(basis, res.standardise([]int{c}, []float64{1}, math.Sqrt(q.variances[c])))
	}
	logRatio := func(w *worker, dst []float64, z [][]float64) {
		x := w.ports.Size(len(columns), len(dst))
		for d, j := range columns {
			if j < 0 {
				vec.Fill(x[d], point[d])
			} else {
				vec.Affine(x[d], math.Sqrt(q.variances[coordinates[j]]), z[j], q.means[coordinates[j]])
			}
		}
		w.point = dense.Zeros(w.point, len(dst))
		exact.LogDensity(dst, x)
		linear.LogDensity(w.point, x)
		vec.Sub(dst, dst, w.point)
	}
	res.pieces = append(res.pieces, piece{node: node, basis: basis, logRatio: logRatio})
	return nil
}

func (p *piece) tabulate(w *worker) {
	if len(p.basis) != 1 {
		return
	}
	z, values := w.projected.Size(1, tablePoints), w.values.Size(1, tablePoints)[0]
	for i := range z[0] {
		z[0][i] = tableStep * float64(i-tableMiddle)
	}
	p.logRatio(w, values, z)
	if t := new(table); t.fill(values) {
		p.table = t
	}
}

// project sets dst to p at each lane of x.
func project(dst []float64, p expr.Projection, x []float64) {
	lanes := len(dst)
	if len(p.Index) == 0 {
		clear(dst)
		return
	}
	vec.Affine(dst, p.Coef[0], x[p.Index[0]*lanes:][:lanes], 0)
	for k := 1; k < len(p.Index); k++ {
		vec.AddScaled(dst, dst, p.Coef[k], x[p.Index[k]*lanes:][:lanes])
	}
}

func (p *piece) project(w *worker, x []float64, lanes int) [][]float64 {
	z := w.projected.Size(len(p.basis), lanes)
	for d, b := range p.basis {
		project(z[d], b, x)
	}
	return z
}

// logs sets dst to r at each lane of x. That is −∞ if any piece is, and otherwise NaN
// if any is not finite. For such a lane, blame gets the node of that piece.
func (res *residual) logs(w *worker, dst []float64, blame []int32, x []float64) {
	clear(dst)
	for i := range res.pieces {
		p := &res.pieces[i]
		z, values := p.project(w, x, len(dst)), w.values.Size(1, len(dst))[0]
		if p.table != nil && p.table.values(values, z[0]) {
			vec.Add(dst, dst, values)
			continue
		}
		p.logRatio(w, values, z)
		for lane, value := range values {
			switch {
			case math.IsInf(dst[lane], -1):
			case special.Finite(value):
				dst[lane] += value
			case math.IsInf(value, -1):
				dst[lane], blame[lane] = value, p.node
			default:
				dst[lane], blame[lane] = math.NaN(), p.node
			}
		}
	}
}

// gradient sets dst, which is shaped like x, to the gradient of r.
func (res *residual) gradient(w *worker, dst, x []float64, lanes int) {
	clear(dst)
	for i := range res.pieces {
		p := &res.pieces[i]
		z, slopes := p.project(w, x, lanes), w.slopes.Size(len(p.basis), lanes)
		if p.table == nil || !p.table.slopes(slopes[0], z[0]) {
			p.difference(w, slopes, z)
		}
		for d, b := range p.basis {
			for k, row := range b.Index {
				sum := dst[row*lanes:][:lanes]
				vec.AddScaled(sum, sum, b.Coef[k], slopes[d])
			}
		}
	}
}

// difference sets slopes to the piece's central differences at z, or to 0 where it is not finite.
func (p *piece) difference(w *worker, slopes, z [][]float64) {
	const step = 1e-3 // standard deviations
	if len(z) == 0 {
		return
	}
	// Each projection in turn moves up and then down, all in one block.
	lanes := len(z[0])
	moved, values := w.moved.Size(len(z), 2*len(z)*lanes), w.values.Size(1, 2*len(z)*lanes)[0]
	for d, column := range moved {
		for at := 0; at < len(column); at += lanes {
			copy(column[at:], z[d])
		}
		vec.Affine(column[2*d*lanes:][:lanes], 1, z[d], step)
		vec.Affine(column[(2*d+1)*lanes:][:lanes], 1, z[d], -step)
	}
	p.logRatio(w, values, moved)
	for d, column := range slopes {
		up, down := values[2*d*lanes:], values[(2*d+1)*lanes:]
		for lane := range column {
			column[lane] = (up[lane] - down[lane]) / (2 * step)
			if !special.Finite(column[lane]) {
				column[lane] = 0
			}
		}
	}
}
