package nest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/vec"
)

// mixtureQuantile returns a quantile of the mixture of N(means, variances), less
// its mean, and its deviation. It takes safeguarded Newton steps.
// Φ(z) is Page's (1977) logistic of a cubic, which vectorises and is right to 1.4e-4.
func mixtureQuantile(means, variances, weights []float64, p float64) (quantile, sd float64) {
	const linear, cubic, steps, tolerance = 1.5976, 0.070566, 40, 2e-3
	n := len(means)
	var few [6 * 64]float64
	work := append(few[:0], make([]float64, 6*n)...)
	offset, inverse, z, a, b, w := work[:n], work[n:2*n], work[2*n:3*n], work[3*n:4*n], work[4*n:5*n], work[5*n:]
	vec.Affine(w, 1/vec.Sum(weights), weights, 0)
	vec.Affine(offset, 1, means, -vec.Dot(means, w))
	vec.Mul(a, offset, offset)
	sd = math.Sqrt(vec.Dot(a, w) + vec.Dot(variances, w))
	if !(sd > 0) {
		return 0, 0
	}
	vec.Affine(inverse, 1/(sd*sd), variances, 1e-12)
	vec.Sqrt(inverse, inverse)
	vec.Fill(a, 1)
	vec.Div(inverse, a, inverse)
	q, low, high := distuv.UnitNormal.Quantile(p), -1/math.Sqrt(p), 1/math.Sqrt(1-p) // Chebyshev's bounds
	for range steps {
		vec.Affine(z, -1/sd, offset, q)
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
			return (q + step) * sd, sd
		}
		if q += step; !(low < q && q < high) {
			q = (low + high) / 2
		}
	}
	return q * sd, sd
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
