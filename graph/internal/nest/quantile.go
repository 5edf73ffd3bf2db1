package nest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/vec"
)

// mixtureQuantile returns a quantile of the mixture of N(means, variances), whose mean and
// deviation more draws have put at trueMean and trueSD. It takes safeguarded Newton steps.
// Φ(z) is Page's (1977) logistic of a cubic, which vectorises and is right to 1.4e-4.
func mixtureQuantile(means, variances, weights []float64, p, trueMean, trueSD float64) float64 {
	const linear, cubic, steps, tolerance = 1.5976, 0.070566, 60, 2e-3
	const heavy, trusted = 2, 1.1 // ratios of deviations
	n := len(means)
	var few [6 * 64]float64
	work := append(few[:0], make([]float64, 6*n)...)
	offset, inverse, z, a, b, w := work[:n], work[n:2*n], work[2*n:3*n], work[3*n:4*n], work[4*n:5*n], work[5*n:]
	vec.Affine(w, 1/vec.Sum(weights), weights, 0)
	vec.Affine(offset, 1, means, -vec.Dot(means, w))
	vec.Mul(a, offset, offset)
	vec.Add(a, a, variances)
	sd := math.Sqrt(vec.Dot(a, w))
	if !(sd > 0) {
		return trueMean
	}
	// The search is in these units, and its result is stretched from the centre.
	centre, unit, stretch := trueMean, sd, 1.0
	if vec.Sqrt(a, a); sd > heavy*vec.Dot(a, w) { // a far tail holds the moments, which say nothing of the bulk
		centre = sampleQuantile(means, w, 0.5)
		vec.Affine(offset, 1, means, -centre)
		vec.Mul(a, offset, offset)
		vec.Add(a, a, variances)
		unit = max(math.Sqrt(sampleQuantile(a, w, 0.5)), 1e-100*sd)
	} else if sd < trusted*trueSD && trueSD < trusted*sd {
		stretch = trueSD / sd
	}
	vec.Affine(inverse, 1/(unit*unit), variances, 1e-12)
	vec.Sqrt(inverse, inverse)
	vec.Fill(a, 1)
	vec.Div(inverse, a, inverse)
	reach := sd / unit * (1 + 1/math.Sqrt(min(p, 1-p))) // Chebyshev's bound, from the median
	q, low, high := distuv.UnitNormal.Quantile(p), -reach, reach
	for range steps {
		vec.Affine(z, -1/unit, offset, q)
		vec.Mul(z, z, inverse)
		vec.Mul(b, z, z)
		vec.Affine(a, -cubic, b, -linear)
		vec.Mul(a, a, z)
		vec.Softplus(a, a)
		vec.Affine(a, -1, a, 0)
		vec.Exp(a, a)
		vec.Affine(b, -0.5, b, 0)
		vec.Exp(b, b)
		vec.Mul(b, b, w)
		excess, density := vec.Dot(a, w)-p, vec.Dot(b, inverse)/math.Sqrt(2*math.Pi)
		if excess > 0 {
			high = q
		} else {
			low = q
		}
		step := -excess / density
		if math.Abs(step) < tolerance {
			q += step
			break
		}
		if q += step; !(low < q && q < high) {
			q = math.Sinh((math.Asinh(low) + math.Asinh(high)) / 2)
		}
	}
	return centre + q*unit*stretch
}

// sampleQuantile returns the least x at or below which the weights sum to p, by
// quickselect.
func sampleQuantile(x, w []float64, p float64) float64 {
	x, w = slices.Clone(x), slices.Clone(w)
	for {
		pivot, below, above := x[len(x)/2], 0, len(x)
		for i := 0; i < above; {
			switch {
			case x[i] < pivot:
				x[i], x[below], w[i], w[below] = x[below], x[i], w[below], w[i]
				i, below = i+1, below+1
			case x[i] > pivot:
				above--
				x[i], x[above], w[i], w[above] = x[above], x[i], w[above], w[i]
			default:
				i++
			}
		}
		less, level := vec.Sum(w[:below]), vec.Sum(w[below:above])
		switch {
		case below > 0 && p <= less:
			x, w = x[:below], w[:below]
		case above == len(x) || p <= less+level:
			return pivot
		default:
			x, w, p = x[above:], w[above:], p-less-level
		}
	}
}
