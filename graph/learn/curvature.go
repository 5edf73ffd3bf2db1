package learn

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/vec"
)

// A curvature is the objective's Hessian at a point, by its principal directions.
// Each is scaled so that the Hessian had a unit diagonal. The zero value is not
// measured, and acts as the identity.
type curvature struct {
	values     []float64 // ascending
	directions [][]float64
	scale      []float64 // of each axis: its standard error, were the others known
	corner     []bool    // by axis: the objective is not smooth, so its curvature means nothing
}

const (
	// flat is the eigenvalue below which the data cannot tell parameters apart, as
	// far as differences of gradients can show.
	flat = 1e-6
	// plateau is the error on an axis past which the evidence has levelled off: on
	// a bounded one, it is a factor of e³⁰.
	plateau = 30
)

func (c curvature) measured() bool { return c.values != nil }

// bend returns column i of the Hessian, or nil, from differences of the gradient.
// The step adapts to the axis's scale: a small share of it, or all of it under noise.
func (o *objective) bend(p *point, i int) (column []float64, corner bool) {
	share, leeway := 1e-3, 30.0
	if o.noisy {
		share, leeway = 1, 2
	}
	direction, size := make([]float64, len(p.u)), math.Abs(p.u[i])
	direction[i] = 1
	for step, tries := max(0.1*share, 1e-12*size), 0; tries < 12; tries++ {
		below, above := o.along(p, -step, direction), o.along(p, step, direction)
		if !below.valid() || !above.valid() {
			step /= 8
			continue
		}
		column = moved(above.gradient, -1, below.gradient)
		vec.Affine(column, 0.5/step, column, 0)
		// Across a corner the heights rise by twice what a parabola with these slopes would.
		rise := below.height + above.height - 2*p.height
		corner = o.exact && rise > 1.5*math.Abs(column[i])*step*step+1e-8+1e-12*math.Abs(p.height)
		steepest := math.Abs(column[i])
		if rise > 1 && !o.noisy { // the step may have left a narrow peak for level ground
			steepest = max(steepest, rise/(step*step))
		}
		ideal := max(min(share/math.Sqrt(steepest), max(1, 0.01*size), 1e4*step), 1e-12*size)
		if ideal < leeway*step && step < leeway*ideal {
			break
		}
		step = ideal
	}
	return column, corner
}

func (o *objective) curvature(p *point) curvature {
	n := len(p.u)
	hessian, scale, corners := mat.NewDense(n, n, nil), make([]float64, n), make([]bool, n)
	for i := range n {
		column, corner := o.bend(p, i)
		if column == nil || math.IsNaN(0*vec.Sum(column)) {
			return curvature{}
		}
		hessian.SetCol(i, column)
		corners[i], scale[i] = corner, 1/math.Sqrt(cmp.Or(math.Abs(column[i]), 1))
	}

	scaled := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			scaled.SetSym(i, j, scale[i]*scale[j]*(hessian.At(i, j)+hessian.At(j, i))/2)
		}
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(scaled, true) {
		return curvature{}
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	c := curvature{values: eigen.Values(nil), scale: scale, corner: corners}
	for k := range n {
		direction := mat.Col(nil, k, &vectors)
		vec.Mul(direction, direction, scale)
		c.directions = append(c.directions, direction)
	}
	return c
}

// In round coordinates the Hessian is the identity, signs apart. So Newton's step
// is minus the slopes, and their square is twice the fall that it promises.

// slopes returns a gradient in round coordinates.
func (c curvature) slopes(gradient []float64) []float64 {
	slopes := slices.Clone(gradient)
	for k, d := range c.directions {
		slopes[k] = c.stretch(k) * vec.Dot(d, gradient)
	}
	return slopes
}

// step returns the move on the axes for one in round coordinates.
func (c curvature) step(round []float64) []float64 {
	if !c.measured() {
		return round
	}
	step := make([]float64, len(round))
	for k, d := range c.directions {
		vec.AddScaled(step, step, c.stretch(k)*round[k], d)
	}
	return step
}

func (c curvature) stretch(k int) float64 { return 1 / math.Sqrt(max(math.Abs(c.values[k]), flat)) }

// hides reports whether the least curvature may only come of standing beside a
// level ridge that bends, given the squared distance from it in standard errors.
func (c curvature) hides(decrement float64) bool {
	least := math.Abs(c.values[0])
	return least > flat && least < 10*math.Sqrt(decrement)
}

// blind returns the directions in which the curvature shows no maximum.
func (c curvature) blind() (directions [][]float64) {
	for k, d := range c.directions {
		if c.values[k] <= flat {
			directions = append(directions, d)
		}
	}
	for i, scale := range c.scale {
		if scale > plateau {
			axis := make([]float64, len(c.scale))
			axis[i] = 1
			directions = append(directions, axis)
		}
	}
	return directions
}

// covariance returns the inverse of the Hessian on the directions where it is
// positive, and which axes take part in the others or have a corner.
func (c curvature) covariance() (cov *mat.SymDense, loose []bool) {
	n := len(c.values)
	cov, loose = mat.NewSymDense(n, nil), slices.Clone(c.corner)
	size := make([]float64, n) // of each axis's scale, squared
	for _, d := range c.directions {
		for i := range d {
			size[i] += d[i] * d[i]
		}
	}
	for k, d := range c.directions {
		if c.values[k] > flat {
			cov.SymRankOne(cov, 1/c.values[k], mat.NewVecDense(n, d))
			continue
		}
		for i := range d {
			loose[i] = loose[i] || d[i]*d[i] > 1e-4*size[i]
		}
	}
	return cov, loose
}
