package outer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/points"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A metric is the Gaussian of centre + T·y, for standard normal y, where
//
//	T = diag(scale)·(I + Σ (stretch − 1)·axis·axisᵀ)
//
// and the axes are orthonormal.
type metric struct {
	centre, scale []float64
	axes          [][]float64
	stretch       []float64
}

// denseDim is the most coordinates for which every axis is fitted.
const denseDim = 160

func roundMetric(centre []float64, scale float64) *metric {
	return &metric{centre: centre, scale: slices.Repeat([]float64{scale}, len(centre))}
}

// at returns the metric with another centre.
func (m *metric) at(centre []float64) *metric { return &metric{centre, m.scale, m.axes, m.stretch} }

// widened returns the metric with its deviations multiplied.
func (m *metric) widened(by float64) *metric {
	wide := &metric{m.centre, make([]float64, len(m.scale)), m.axes, m.stretch}
	vec.Affine(wide.scale, by, m.scale, 0)
	return wide
}

// step sets dst, which may be y, to T·y.
func (m *metric) step(dst, y []float64) {
	copy(dst, y)
	m.stretchAlongAxes(dst)
	vec.Mul(dst, dst, m.scale)
}

// slope sets dst, which may be g, to Tᵀ·g: a gradient in y.
func (m *metric) slope(dst, g []float64) {
	vec.Mul(dst, g, m.scale)
	m.stretchAlongAxes(dst)
}

func (m *metric) stretchAlongAxes(y []float64) {
	for k, axis := range m.axes {
		vec.AddScaled(y, y, (m.stretch[k]-1)*vec.Dot(axis, y), axis)
	}
}

// place sets dst, which may be y, to centre + T·y.
func (m *metric) place(dst, y []float64) {
	m.step(dst, y)
	vec.Add(dst, dst, m.centre)
}

// distance sets y to the whitened coordinates of the point x, and returns ‖y‖².
func (m *metric) distance(x, y []float64) float64 {
	vec.Sub(y, x, m.centre)
	vec.Div(y, y, m.scale)
	for k, axis := range m.axes {
		vec.AddScaled(y, y, (1/m.stretch[k]-1)*vec.Dot(axis, y), axis)
	}
	return vec.Dot(y, y)
}

// logVolume returns the log of the Gaussian's normaliser.
func (m *metric) logVolume() float64 {
	logs := slices.Concat(m.scale, m.stretch)
	vec.Log(logs, logs)
	return vec.Sum(logs) + float64(len(m.scale))*special.LogSqrt2Pi
}

// spread returns the mean and the deviation of each coordinate, under weights that sum to 1. Nil weights are equal.
func spread(points [][]float64, w []float64) (mean, sd []float64) {
	dim := len(points[0])
	mean, sd, work := make([]float64, dim), make([]float64, dim), make([]float64, dim)
	for i, x := range points {
		vec.AddScaled(mean, mean, weightOf(w, i, len(points)), x)
	}
	for i, x := range points {
		vec.Sub(work, x, mean)
		vec.Mul(work, work, work)
		vec.AddScaled(sd, sd, weightOf(w, i, len(points)), work)
	}
	vec.Sqrt(sd, sd)
	return mean, sd
}

func weightOf(w []float64, i, n int) float64 {
	if w == nil {
		return 1 / float64(n)
	}
	return w[i]
}

// standardised returns, by coordinate, √weight·(x − mean)·scale for every so many points.
func standardised(points [][]float64, w, mean, scale []float64, every int) [][]float64 {
	n := (len(points) + every - 1) / every
	columns := belief.NewBlock(len(mean), n)
	for i := range n {
		root := math.Sqrt(weightOf(w, i*every, n))
		for d, x := range points[i*every] {
			columns[d][i] = root * (x - mean[d]) * scale[d]
		}
	}
	return columns
}

// gram returns the inner products of the rows, with ridge added on the diagonal.
func gram(rows [][]float64, ridge float64) *mat.SymDense {
	s := mat.NewSymDense(len(rows), nil)
	for i, a := range rows {
		for j, b := range rows[:i] {
			s.SetSym(i, j, vec.Dot(a, b))
		}
		s.SetSym(i, i, vec.Dot(a, a)+ridge)
	}
	return s
}

// eigen returns the eigenvalues of s and its eigenvectors, one a row, or nothing if it has none.
func eigen(s *mat.SymDense) (values []float64, vectors [][]float64) {
	var e mat.EigenSym
	if !special.Finite(mat.Sum(s)) || !e.Factorize(s, true) {
		return nil, nil
	}
	var columns mat.Dense
	e.VectorsTo(&columns)
	for k := range s.SymmetricDim() {
		vectors = append(vectors, mat.Col(nil, k, &columns))
	}
	return e.Values(nil), vectors
}

// mix returns the rows Σ coefs[k][j]·rows[j].
func mix(coefs, rows [][]float64) [][]float64 {
	out := belief.NewBlock(len(coefs), len(rows[0]))
	for k, row := range out {
		for j, c := range coefs[k] {
			vec.AddScaled(row, row, c, rows[j])
		}
	}
	return out
}

// keep adds the axes whose variance is not within a factor of cutoff of 1.
func (m *metric) keep(variances []float64, axes [][]float64, cutoff float64) {
	for k, v := range variances {
		if v > 0 && (v > cutoff || v < 1/cutoff) {
			m.axes, m.stretch = append(m.axes, axes[k]), append(m.stretch, math.Sqrt(v))
		}
	}
}

// fitMoments returns the Gaussian with the moments of weighted points, of which
// so many are effective. It keeps the correlations that they show above their noise.
func fitMoments(points [][]float64, w []float64, effective float64) *metric {
	const mostDim = 400
	m := new(metric)
	m.centre, m.scale = spread(points, w)
	dim := len(m.centre)
	if dim == 1 || dim > mostDim || effective < 3*float64(dim) {
		return m
	}
	inverse := slices.Repeat([]float64{1}, dim)
	vec.Div(inverse, inverse, m.scale)
	variances, axes := eigen(gram(standardised(points, w, m.centre, inverse, 1), 0))
	noise := 1 + math.Sqrt(float64(dim)/effective) // its square is the edge of the Marchenko–Pastur law
	m.keep(variances, axes, noise*noise)
	return m
}

// fitFisher returns the Gaussian nearest to a density in Fisher divergence, given
// its gradients at some points: the covariance Σ that solves Σ·cov(g)·Σ = cov(x)
// (Seyboldt, Carlson and Carpenter, arXiv:2603.18845). For a Gaussian density it
// is exact wherever the points lie. A scale that they leave open is taken from old.
func fitFisher(points, grads [][]float64, old *metric, cutoff float64) *metric {
	const fewPoints, sparseRidge, sparseCutoff = 48, 0.5, 3
	const growth = 1e6 // the most that a scale grows in one fit
	centre, sd := spread(points, nil)
	meanGrad, sdGrad := spread(grads, nil)
	m, inverse := &metric{centre: centre, scale: make([]float64, len(sd))}, make([]float64, len(sd))
	for d := range sd {
		if m.scale[d] = min(math.Sqrt(sd[d]/sdGrad[d]), growth*sd[d]); !(m.scale[d] > 0) {
			m.scale[d] = old.scale[d]
		}
		inverse[d] = 1 / m.scale[d]
	}
	dim := len(sd)
	if dim == 1 {
		return m
	}
	if dim <= denseDim && len(points) >= 2*dim {
		x, g := standardised(points, nil, centre, inverse, 1), standardised(grads, nil, meanGrad, m.scale, 1)
		variances, axes := geometricMean(x, g, 1e-12)
		m.keep(variances, axes, cutoff)
		return m
	}
	// With fewer points than coordinates, work in the span of a few points and gradients.
	every := (len(points) + fewPoints - 1) / fewPoints
	x, g := standardised(points, nil, centre, inverse, every), standardised(grads, nil, meanGrad, m.scale, every)
	basis := span(slices.Concat(transpose(x), transpose(g)))
	if len(basis) > 0 {
		variances, axes := geometricMean(mix(basis, x), mix(basis, g), sparseRidge*max(1, float64(dim)/fewPoints))
		m.keep(variances, axes, max(cutoff, sparseCutoff))
		m.axes = mix(m.axes, basis)
	}
	return m
}

// geometricMean returns the eigenvalues and eigenvectors of B^-½·(B^½·A·B^½)^½·B^-½,
// where A = x·xᵀ + ridge·I and B = g·gᵀ + ridge·I.
func geometricMean(x, g [][]float64, ridge float64) (variances []float64, axes [][]float64) {
	values, vectors := eigen(gram(g, ridge))
	if values == nil {
		return nil, nil
	}
	// In B's eigenvectors, its powers only scale the rows.
	middle := gram(mix(vectors, x), ridge)
	for i := range values {
		values[i] = math.Sqrt(max(values[i], ridge))
		for j := range i + 1 {
			middle.SetSym(i, j, middle.At(i, j)*values[i]*values[j])
		}
	}
	squares, inner := eigen(middle)
	if squares == nil {
		return nil, nil
	}
	for k, row := range inner {
		vec.Div(row, row, values)
		vec.Affine(row, math.Pow(max(squares[k], ridge*ridge), 0.25), row, 0)
	}
	variances, axes = eigen(gram(transpose(inner), 0))
	return variances, mix(axes, vectors)
}

// span returns an orthonormal basis of the rows, by modified Gram–Schmidt in place.
func span(rows [][]float64) (basis [][]float64) {
	const dependent = 1e-6
	for _, row := range rows {
		before := math.Sqrt(vec.Dot(row, row))
		for _, b := range basis {
			vec.AddScaled(row, row, -vec.Dot(row, b), b)
		}
		if after := math.Sqrt(vec.Dot(row, row)); after > dependent*before {
			vec.Affine(row, 1/after, row, 0)
			basis = append(basis, row)
		}
	}
	return basis
}

var transpose = points.Transpose
