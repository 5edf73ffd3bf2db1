package energy

import (
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// residuals pools the beliefs on the nodes of a linear factor, whose independent
// rows are N(a·x; b, v). For each residual z = a·x − b it sums E[z·(every z, x − origin, 1)].
// The moments of x alone would lose a small residual among large values.
type residuals struct {
	sqrtinfo.Rows
	origin []float64
	count  float64
	sums   []float64
	point  []float64 // (every z, x − origin, 1) at the latest mean
}

func newResiduals(form *belief.Form, origin []float64) (*residuals, error) {
	r := &residuals{origin: slices.Clone(origin)}
	err := r.Whiten(form.Dim, form.A, form.B, form.Cov)
	r.point = make([]float64, len(r.B)+r.N+1)
	r.sums = make([]float64, len(r.B)*len(r.point))
	return r, err
}

// sum returns the sums of residual i.
func (r *residuals) sum(i int) []float64 { return r.sums[i*len(r.point):][:len(r.point)] }

// add pools one more belief about x.
func (r *residuals) add(mean, cov []float64) {
	m, n := len(r.B), r.N
	for i := range m {
		a, sum, z := r.A[i*n:][:n], r.sum(i), -r.B[i]
		for j, x := range mean {
			z += a[j] * x
			var cross float64 // between this residual and x[j]
			for k, c := range cov[j*n:][:n] {
				cross += a[k] * c
			}
			sum[m+j] += cross
			for l := range m {
				sum[l] += r.A[l*n+j] * cross
			}
		}
		r.point[i] = z
	}
	for j, x := range mean {
		r.point[m+j] = x - r.origin[j]
	}
	r.point[m+n] = 1
	for i, z := range r.point[:m] {
		sum := r.sum(i)
		for j, x := range r.point {
			sum[j] += z * x
		}
	}
	r.count++
}

// expectedLog returns E[log f] under one belief, leaving out the rows with no variance.
func expectedLog(f *belief.Form, mean, cov []float64) (logF float64, rows *sqrtinfo.Rows, err error) {
	r, err := newResiduals(f, mean)
	if err != nil {
		return 0, nil, err
	}
	r.add(mean, cov)
	logF = f.LogScale + vec.Dot(f.Tilt, mean[:len(f.Tilt)])
	for i, v := range r.Var {
		if v > 0 {
			logF -= special.LogSqrt2Pi + (special.Log(v)+r.sum(i)[i]/v)/2
		}
	}
	return logF, &r.Rows, nil
}

// whitening returns row i of T, where z = T·(y − G·x − b) for a conditional
// y ~ N(G·x + b, Cov). Its form's A begins with the identity, so its rows begin with T.
func (r *residuals) whitening(i int) []float64 { return r.A[i*r.N:][:len(r.B)] }

// slopes returns Σ E[∂ log f] in each entry of a conditional's [Cov G b]. With
// W = Tᵀ·diag(1/v)·T over the rows that have a variance, and u = W·(y − G·x − b),
// those are ½(u·uᵀ − W), u·xᵀ and u.
func (r *residuals) slopes() []float64 {
	m, width := len(r.B), r.N+1
	slopes, row := make([]float64, m*width), make([]float64, width)
	for i, v := range r.Var {
		if v == 0 {
			continue
		}
		sum := r.sum(i)
		clear(row)
		for l, other := range r.Var {
			excess := sum[l] / other
			if l == i {
				excess -= r.count
			}
			if other > 0 {
				vec.AddScaled(row[:m], row[:m], excess/2, r.whitening(l))
			}
		}
		row[r.N] = sum[m+r.N]
		vec.AddScaled(row[m:r.N], sum[2*m:m+r.N], row[r.N], r.origin[m:])
		for k, t := range r.whitening(i) {
			if t != 0 {
				dst := slopes[k*width:][:width]
				vec.AddScaled(dst, dst, t/v, row)
			}
		}
	}
	return slopes
}

// constraintWeights returns two sets of weights on a conditional's [Cov G b]. The
// first gives a random combination of the rows T·[Cov G b] that have no variance,
// which stays still in a parameter just if they all do. The second has weights of
// the same sizes that do not cancel, to judge its rounding by.
func (r *residuals) constraintWeights() (combination, sizes []float64) {
	m, width := len(r.B), r.N+1
	combination, sizes = make([]float64, m*width), make([]float64, m*width)
	row, rng := make([]float64, width), vec.NewRand(0, 0)
	for i, v := range r.Var {
		if v > 0 {
			continue
		}
		rng.Normal(row)
		for k, t := range r.whitening(i) {
			dst := combination[k*width:][:width]
			vec.AddScaled(dst, dst, t, row)
		}
	}
	rng.Normal(sizes)
	vec.Mul(sizes, sizes, combination)
	return combination, sizes
}

// constraints returns the rows [a b] that have no variance, end to end.
func constraints(rows *sqrtinfo.Rows) (hard []float64) {
	for i, v := range rows.Var {
		if v == 0 {
			hard = append(append(hard, rows.A[i*rows.N:][:rows.N]...), rows.B[i])
		}
	}
	return hard
}
