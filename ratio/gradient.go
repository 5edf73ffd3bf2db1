package ratio

import (
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// A Differentiable ratio knows the gradient of its logarithm.
type Differentiable interface {
	Ratio
	// Gradient sets logF as LogRatios does, and grad[d][i] to ∂ log r/∂x[d] at point i.
	Gradient(logF []float64, grad, x [][]float64)
}

// GradientOf returns r with its gradient, if it has one. A fit and its variants
// do, and so does a ratio of Gaussians. One that holds a function does not.
func GradientOf(r Ratio) (Differentiable, bool) {
	if usable(r) != nil {
		return nil, false
	}
	switch r := r.(type) {
	case Differentiable:
		return r, true
	case *Exact:
		return r.gradient, r.gradient != nil
	case *Fitted:
		return GradientOf(r.product)
	case paired:
		return GradientOf(r.Ratio)
	case product:
		return r.differentiable()
	}
	return nil, false
}

// A differentiableProduct is a product whose factors all have gradients.
type differentiableProduct struct {
	product
	factors []Differentiable
}

func (p product) differentiable() (Differentiable, bool) {
	factors := make([]Differentiable, len(p))
	for k, r := range p {
		factor, ok := GradientOf(r)
		if !ok {
			return nil, false
		}
		factors[k] = factor
	}
	if len(factors) == 1 {
		return factors[0], true
	}
	return differentiableProduct{p, factors}, true
}

func (p differentiableProduct) Gradient(logF []float64, grad, x [][]float64) {
	p.factors[0].Gradient(logF, grad, x)
	term, slopes := make([]float64, len(logF)), belief.NewBlock(len(x), len(logF))
	for _, r := range p.factors[1:] {
		r.Gradient(term, slopes, x)
		vec.Add(logF, logF, term)
		for d, slope := range slopes {
			vec.Add(grad[d], grad[d], slope)
		}
	}
}

// A gaussianRatio is a ratio of two Gaussians that have densities on the whole space.
type gaussianRatio struct {
	Ratio
	rows  [2]sqrtinfo.Rows // p and q, whitened
	tilts [2][]float64
}

// newGaussianRatio returns r = p/q with its gradient, or nil if p and q are not such Gaussians.
func newGaussianRatio(r Ratio, p, q belief.Belief) Differentiable {
	ratio := &gaussianRatio{Ratio: r}
	for k, b := range []belief.Belief{p, q} {
		g, ok := b.(*belief.Gaussian)
		if !ok || g.Singular() {
			return nil
		}
		form := g.Form()
		err := ratio.rows[k].Whiten(form.Dim, form.A, form.B, form.Cov)
		if err != nil {
			return nil
		}
		ratio.tilts[k] = form.Tilt
	}
	return ratio
}

func (r *gaussianRatio) Gradient(logF []float64, grad, x [][]float64) {
	r.LogRatios(logF, x)
	for _, column := range grad {
		clear(column)
	}
	addGaussianGradient(grad, 1, &r.rows[0], r.tilts[0], x)
	addGaussianGradient(grad, -1, &r.rows[1], r.tilts[1], x)
}

// addGaussianGradient adds sign times the gradient of tilt·x − Σ (a·x − b)²/2v, over the rows.
func addGaussianGradient(grad [][]float64, sign float64, rows *sqrtinfo.Rows, tilt []float64, x [][]float64) {
	residual := make([]float64, len(x[0]))
	for i, v := range rows.Var {
		a := rows.A[i*rows.N:][:rows.N]
		combine(residual, a, x)
		vec.Affine(residual, 1, residual, -rows.B[i])
		for d, column := range grad {
			vec.AddScaled(column, column, -sign*a[d]/v, residual)
		}
	}
	for d, slope := range tilt {
		vec.Affine(grad[d], 1, grad[d], sign*slope)
	}
}

// pullBack turns a gradient in the standardised coordinates into one in x.
func (s scaler) pullBack(grad, x [][]float64) {
	for d, a := range s {
		vec.Affine(grad[d], a.gain, grad[d], 0)
		if a.knee == 0 {
			continue
		}
		for i, v := range x[d] {
			grad[d][i] /= math.Hypot(v-a.pivot, a.knee)
		}
	}
}

func (p polynomial) Gradient(logF []float64, grad, x [][]float64) {
	features, adjoints := p.tiles.Get().(*[][]float64), p.tiles.Get().(*[][]float64)
	defer p.tiles.Put(features)
	defer p.tiles.Put(adjoints)
	for lo := 0; lo < len(logF); lo += tile {
		hi := min(lo+tile, len(logF))
		p.expand(*features, x, lo, hi)
		combine(logF[lo:hi], p.coefficients, *features)
		slopes := window(*adjoints, 0, hi-lo)
		p.differentiate(slopes, window(*features, 0, hi-lo))
		for d, column := range grad {
			if p.degree == 0 {
				clear(column[lo:hi])
			} else {
				copy(column[lo:hi], slopes[1+d])
			}
		}
	}
	p.scaler.pullBack(grad, x)
}

// differentiate sets slopes[m] to the polynomial's derivative by monomial m, both
// directly and through the higher monomials that are made from it.
func (p polynomial) differentiate(slopes, features [][]float64) {
	for m, c := range p.coefficients {
		vec.Fill(slopes[m], c)
	}
	if p.degree == 3 {
		p.undamp(slopes, features)
	}
	term := make([]float64, len(slopes[0]))
	for m, of := range slices.Backward(p.higher) {
		for k, part := range of {
			vec.Mul(term, slopes[1+p.Dim()+m], features[of[1-k]])
			vec.Add(slopes[part], slopes[part], term)
		}
	}
}

// undamp takes slopes by the damped monomials to slopes by the plain ones. The
// damped terms are C/D, where D = 1 + |z|²/(2·dim), so each square gains −(C/D)/(2·dim·D).
func (p polynomial) undamp(slopes, features [][]float64) {
	dim, n := p.Dim(), len(slopes[0])
	divisor, damped := slices.Repeat([]float64{1}, n), make([]float64, n)
	for k, of := range p.higher {
		m := 1 + dim + k
		switch {
		case of[0] == of[1]:
			vec.AddScaled(divisor, divisor, 0.5/float64(dim), features[m])
		case of[0] > dim:
			vec.AddScaled(damped, damped, p.coefficients[m], features[m])
			vec.Div(slopes[m], slopes[m], divisor)
		}
	}
	vec.Div(damped, damped, divisor)
	for m, of := range p.higher {
		if of[0] == of[1] {
			vec.AddScaled(slopes[1+dim+m], slopes[1+dim+m], -0.5/float64(dim), damped)
		}
	}
}

func (b blend) Gradient(logF []float64, grad, x [][]float64) {
	dim, size := b.Dim(), min(tile, len(logF))
	scores, rows, slopes := make([]float32, size), make([]float32, size*dim), make([]float32, size*dim)
	clear(logF)
	for _, column := range grad {
		clear(column)
	}
	share := 1 / float64(len(b.nets))
	for lo := 0; lo < len(logF); lo += tile {
		n := min(tile, len(logF)-lo)
		b.scaler.rows(rows, x, lo, lo+n)
		for _, net := range b.nets {
			net.Gradient(scores[:n], slopes, rows)
			for i, score := range scores[:n] {
				logF[lo+i] += float64(score)
				for d, column := range grad {
					column[lo+i] += share * float64(slopes[i*dim+d])
				}
			}
		}
	}
	vec.Affine(logF, share, logF, 0)
	b.scaler.pullBack(grad, x)
}

func (r repelled) Gradient(logF []float64, grad, x [][]float64) {
	from, slopes := make([]float64, len(logF)), belief.NewBlock(len(x), len(logF))
	r.own.Gradient(logF, grad, x)
	r.from.Gradient(from, slopes, x)
	for i, other := range from {
		move := (logF[i] - other) / 2
		logF[i] += min(max(move, -1), 1)
		if math.Abs(move) >= 1 {
			continue
		}
		for d, column := range grad {
			column[i] += (column[i] - slopes[d][i]) / 2
		}
	}
}
