package outer

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A proposal is a mixture of Student distributions, whose tails outlast those of most posteriors.
type proposal []component

type component struct {
	*metric
	weight  float64
	logNorm float64 // the log of its weight over its normaliser
}

// freedom is the Student distributions' degrees of freedom. It is even, so a χ² is a product of uniforms.
const freedom = 6

// newProposal takes weights that sum to 1, and gives every component a share.
func newProposal(metrics []*metric, weights []float64) proposal {
	const evenShare = 0.1
	vec.Affine(weights, 1-evenShare, weights, evenShare/float64(len(metrics)))
	return mixtureOf(metrics, weights)
}

func mixtureOf(metrics []*metric, weights []float64) (q proposal) {
	for k, m := range metrics {
		dim := float64(len(m.centre))
		logNorm := special.LogGamma((freedom+dim)/2) - special.LogGamma(freedom/2) - dim/2*math.Log(freedom/2) - m.logVolume()
		q = append(q, component{m, weights[k], math.Log(weights[k]) + logNorm})
	}
	return q
}

func (r *Run) laplaceProposal() proposal {
	metrics, weights := make([]*metric, len(r.modes)), make([]float64, len(r.modes))
	for k, m := range r.modes {
		metrics[k], weights[k] = m.metric, m.logMass
	}
	smc.Normalise(weights, weights)
	return newProposal(metrics, weights)
}

func (q proposal) draw(points [][]float64, rng *vec.Rand) {
	const uniforms = 1 + freedom/2
	dim := len(points[0])
	noise := make([]float64, len(points)*(dim+uniforms))
	z, u := noise[:len(points)*dim], noise[len(points)*dim:]
	rng.Normal(z)
	rng.Uniform(u)
	for i, x := range points {
		k, product := 0, 1.0
		for left := u[i*uniforms]; k < len(q)-1 && left > q[k].weight; k++ {
			left -= q[k].weight
		}
		for _, v := range u[i*uniforms+1:][:freedom/2] {
			product *= v
		}
		vec.Affine(x, math.Sqrt(freedom/(-2*math.Log(product))), z[i*dim:][:dim], 0)
		q[k].place(x, x)
	}
}

// logDensities returns, by component and point, the log of its weight times its density.
func (q proposal) logDensities(points [][]float64) [][]float64 {
	logs, work := make([][]float64, len(q)), make([]float64, len(points[0]))
	for k, c := range q {
		logs[k] = make([]float64, len(points))
		for i, x := range points {
			logs[k][i] = 1 + c.distance(x, work)/freedom
		}
		vec.Log(logs[k], logs[k])
		vec.Affine(logs[k], -float64(freedom+len(work))/2, logs[k], c.logNorm)
	}
	return logs
}

func (q proposal) logDensity(points [][]float64) []float64 {
	logs := q.logDensities(points)
	sum := logs[0]
	for _, next := range logs[1:] {
		vec.Sub(next, next, sum)
		vec.Softplus(next, next)
		vec.Add(sum, sum, next)
	}
	return sum
}

// refit takes one step of expectation maximisation on weighted points (Cappé and
// others, Adaptive importance sampling in general mixture classes, 2008).
func (q proposal) refit(points [][]float64, w []float64) proposal {
	total, shares := q.logDensity(points), q.logDensities(points)
	metrics, weights := make([]*metric, len(q)), make([]float64, len(q))
	for k, share := range shares {
		vec.Sub(share, share, total)
		vec.Exp(share, share)
		vec.Mul(share, share, w)
		metrics[k], weights[k] = q[k].metric, vec.Sum(share)
		vec.Affine(share, 1/weights[k], share, 0)
		if effective := 1 / vec.Dot(share, share); effective > float64(5*len(points[0])+5) {
			metrics[k] = fitMoments(points, share, effective)
		}
	}
	return newProposal(metrics, weights)
}

// with returns q with more components, which each get the given share.
func (q proposal) with(share float64, more ...*metric) proposal {
	metrics, weights := slices.Clone(more), slices.Repeat([]float64{share}, len(more))
	for _, c := range q {
		metrics, weights = append(metrics, c.metric), append(weights, (1-share*float64(len(more)))*c.weight)
	}
	return mixtureOf(metrics, weights)
}

// defended returns q with a few draws far out and a few like the prior's (Hesterberg
// 1995). They find a thin shoulder or tail, which can hold much of a variance.
func (r *Run) defended(q proposal) proposal {
	const share, draws = 0.04, 64
	heaviest := slices.MaxFunc(q, func(a, b component) int { return cmp.Compare(a.weight, b.weight) })
	points, prior := r.newPoints(draws), heaviest.widened(1)
	r.Draw(points, r.rng())
	prior.centre, prior.axes, prior.stretch = slices.Clone(prior.centre), nil, nil
	for d, column := range transpose(points) {
		low, high := quantileOf(column, 0.16), quantileOf(column, 0.84)
		if special.Finite(high-low) && high > low {
			prior.centre[d], prior.scale[d] = (low+high)/2, (high-low)/2
		}
	}
	return q.with(share, heaviest.widened(3), heaviest.widened(12), prior)
}

// boost adds a component on the points of greatest influence, in a tail that q does not cover.
func (q proposal) boost(points [][]float64, influence []float64) proposal {
	const share, widening = 0.15, 1.5
	w := make([]float64, len(influence))
	vec.Affine(w, 1/vec.Max(influence), influence, 0)
	vec.Mul(w, w, w)
	vec.Affine(w, 1/vec.Sum(w), w, 0)
	if effective := 1 / vec.Dot(w, w); effective > float64(5*len(points[0])+5) {
		return q.with(share, fitMoments(points, w, effective).widened(widening))
	}
	greatest := points[slices.Index(influence, vec.Max(influence))]
	logs, nearest := q.logDensities([][]float64{greatest}), 0
	for k := range logs {
		if logs[k][0] > logs[nearest][0] {
			nearest = k
		}
	}
	return q.with(share, q[nearest].at(greatest))
}

// influence returns each draw's share of the variance of the value whose deviation is least certain.
func (d *Draws) influence() []float64 {
	worst, doubt := 0, 0.0
	for v, e := range d.Errors {
		if e.SDSE > doubt*e.SD {
			worst, doubt = v, e.SDSE/e.SD
		}
	}
	shares, e := make([]float64, len(d.Points)), d.Errors[worst]
	vec.Affine(shares, 1/e.SD, d.Values[worst], -e.Mean/e.SD)
	vec.Mul(shares, shares, shares)
	vec.Mul(shares, shares, d.Weights)
	return shares
}
