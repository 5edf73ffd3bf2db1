package site

import (
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A Chart is a mixture in the coordinates u in which some Gaussian is standard.
// There it has a density, although its covariance may be singular. A chart is
// immutable.
type Chart struct {
	origin []float64
	frame  frame
	parts  []chartPart
}

// A chartPart is a component in a chart's coordinates.
type chartPart struct {
	Component
	frame frame
}

func newChartPart(c Component) chartPart {
	const ridge = 1e-12 // of its variances, so that rounding does not take away a direction
	p, k := chartPart{Component: c}, len(c.Mean)
	cov := slices.Clone(c.Cov)
	for i := range k {
		cov[i*(k+1)] += ridge * (cov[i*(k+1)] + ridge)
	}
	p.frame.factor(cov, k)
	return p
}

// NewChart returns m, whose weights sum to 1, in the coordinates of its own moments.
func NewChart(m Mixture) *Chart {
	whole := m.Merged()
	c := &Chart{origin: whole.Mean}
	c.frame.factor(whole.Cov, len(whole.Mean))
	return c.With(m)
}

// With returns another mixture in c's coordinates.
func (c *Chart) With(m Mixture) *Chart {
	var w Worker
	other, f := &Chart{origin: c.origin, frame: c.frame}, &c.frame
	for _, part := range m {
		offset := slices.Clone(part.Mean)
		addScaled(offset, -1, c.origin)
		mean, cov := times(nil, f.whiten, f.k, offset), w.narrow(nil, f.whiten, f.k, f.n, part.Cov)
		other.parts = append(other.parts, newChartPart(Component{part.LogW, mean, cov}))
	}
	return other
}

// Dim returns the length of u.
func (c *Chart) Dim() int { return c.frame.k }

// Place sets the block x to the points whose coordinates are the block u.
func (c *Chart) Place(x, u [][]float64) { c.frame.place(x, c.origin, u) }

// Draw fills the block u with draws of the mixture.
func (c *Chart) Draw(u [][]float64, rng *vec.Rand) {
	if len(u) == 0 {
		return
	}
	below, z := make([]float64, len(c.parts)), make([]float64, len(u))
	total := 0.0
	for k, p := range c.parts {
		total += math.Exp(p.LogW)
		below[k] = total
	}
	for _, row := range u {
		rng.Normal(row)
	}
	for i := range u[0] {
		k, _ := slices.BinarySearch(below, total*rng.Float64())
		p := &c.parts[k]
		copy(z, p.Mean)
		for q := range p.frame.k {
			addScaled(z, u[q][i], p.frame.root[q*len(u):])
		}
		for d, row := range u {
			row[i] = z[d]
		}
	}
}

// LogDensity sets dst to the mixture's log-density at the block u.
func (c *Chart) LogDensity(dst []float64, u [][]float64) {
	responsibilities(belief.NewBlock(len(c.parts), len(dst)), dst, c.parts, u)
}

// standardise sets the block z to the block x less mean, whitened.
func (f *frame) standardise(z [][]float64, mean []float64, x [][]float64) {
	if len(z) == 0 {
		return
	}
	centred := make([]float64, len(z[0]))
	for _, row := range z {
		clear(row)
	}
	for d, column := range x {
		vec.Affine(centred, 1, column, -mean[d])
		for p, row := range z {
			if c := f.whiten[p*f.n+d]; c != 0 {
				vec.AddScaled(row, row, c, centred)
			}
		}
	}
}

// responsibilities sets logDensity to the parts' log-density at the block u, and
// shares[k] to the share of it that is part k's.
func responsibilities(shares [][]float64, logDensity []float64, parts []chartPart, u [][]float64) {
	n := len(logDensity)
	work := belief.NewBlock(len(u)+1, n)
	top, total := logDensity, work[len(u)]
	vec.Fill(top, -math.MaxFloat64)
	for k := range parts {
		p, z := &parts[k], work[:parts[k].frame.k]
		p.frame.standardise(z, p.Mean, u)
		vec.Fill(shares[k], p.LogW-p.frame.logDet-float64(len(z))*special.LogSqrt2Pi)
		for _, row := range z {
			vec.Mul(row, row, row)
			vec.AddScaled(shares[k], shares[k], -0.5, row)
		}
		for i, v := range shares[k] {
			top[i] = max(top[i], v)
		}
	}
	vec.Fill(total, math.SmallestNonzeroFloat64)
	for _, share := range shares {
		vec.Sub(share, share, top)
		vec.Exp(share, share)
		vec.Add(total, total, share)
	}
	for _, share := range shares {
		vec.Div(share, share, total)
	}
	vec.Log(total, total)
	vec.Add(logDensity, top, total)
}

// Moments returns the mass, mean and covariance of the block x under the weights w.
func Moments(x [][]float64, w []float64) Component {
	n, mass := len(x), vec.Sum(w)
	c := Component{math.Log(mass), make([]float64, n), make([]float64, n*n)}
	work := belief.NewBlock(n+1, len(w))
	for i, column := range x {
		vec.Affine(work[i], 1, column, -column[0]) // so that a constant has no variance at all
		offset := vec.Dot(work[i], w) / mass
		c.Mean[i] = column[0] + offset
		vec.Affine(work[i], 1, work[i], -offset)
		vec.Mul(work[n], work[i], w)
		for j := range i + 1 {
			c.Cov[i*n+j] = vec.Dot(work[n], work[j]) / mass
			c.Cov[j*n+i] = c.Cov[i*n+j]
		}
	}
	return c
}

// DrawGiven takes a mixture on (y, x), and sets each point of the block x to a draw
// given that point of the block y.
func (m Mixture) DrawGiven(x, y [][]float64, rng *vec.Rand) {
	n, count := len(y), len(y[0])
	marginals := make([]chartPart, len(m))
	for k, c := range m {
		marginals[k].Component = Component{LogW: c.LogW, Mean: c.Mean[:n]}
		for i := range n {
			marginals[k].Cov = append(marginals[k].Cov, c.Cov[i*len(c.Mean):][:n]...)
		}
		marginals[k].frame.factor(marginals[k].Cov, n)
	}
	shares, picks := belief.NewBlock(len(m), count), make([]int32, count)
	responsibilities(shares, make([]float64, count), marginals, y)
	smc.PickByShare(picks, shares, slices.Repeat([]float64{1}, count), rng)

	var joint frame
	z, drawn := belief.NewBlock(n+len(x), count), belief.NewBlock(n+len(x), count)
	for k, c := range m {
		if !slices.Contains(picks, int32(k)) {
			continue
		}
		// y comes first in the factorisation, so it fixes the first sources and no others.
		joint.factor(c.Cov, len(c.Mean))
		given := &marginals[k].frame
		given.standardise(z[:given.k], c.Mean, y)
		for _, row := range z[given.k:joint.k] {
			rng.Normal(row)
		}
		joint.place(drawn, c.Mean, z)
		for d, column := range x {
			for i, pick := range picks {
				if int(pick) == k {
					column[i] = drawn[n+d][i]
				}
			}
		}
	}
}
