package outer

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/divergence"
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
func newProposal(metrics []*metric, weights []float64) (q proposal) {
	const evenShare = 0.1
	for k, m := range metrics {
		dim := float64(len(m.centre))
		weight := (1-evenShare)*weights[k] + evenShare/float64(len(metrics))
		logNorm := special.LogGamma((freedom+dim)/2) - special.LogGamma(freedom/2) - dim/2*math.Log(freedom/2) - m.logVolume()
		q = append(q, component{m, weight, math.Log(weight) + logNorm})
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

// boost adds a component where the weights are heaviest, which is in a tail that q does not cover.
func (q proposal) boost(s *weighing) proposal {
	const share, widening = 0.15, 1.5
	squares := make([]float64, len(s.logW))
	vec.Affine(squares, 4, s.logW, 0)
	smc.Normalise(squares, squares)
	heaviest := [][]float64{s.points[slices.Index(s.logW, vec.Max(s.logW))]}
	logs, nearest := q.logDensities(heaviest), 0
	for k := range logs {
		if logs[k][0] > logs[nearest][0] {
			nearest = k
		}
	}
	centre, _ := spread(s.points, squares)
	extra := q[nearest].widened(widening).at(centre)
	metrics, weights := []*metric{extra}, []float64{share}
	for _, c := range q {
		metrics, weights = append(metrics, c.metric), append(weights, (1-share)*c.weight)
	}
	return newProposal(metrics, weights)
}

// A weighing is draws of a proposal, weighed against the target.
type weighing struct {
	points     [][]float64
	logP, logW []float64
	edges      []edge
}

// weigh adds n draws of q to s.
func (r *Run) weigh(s *weighing, q proposal, n int) error {
	if err := r.checkSize(len(s.points) + n); err != nil {
		return err
	}
	points, logP, logW := r.newPoints(n), make([]float64, n), make([]float64, n)
	err := r.inBlocks(n, func(score Scorer, lo, hi int, rng *vec.Rand) {
		q.draw(points[lo:hi], rng)
		score(logP[lo:hi], nil, points[lo:hi])
		vec.Sub(logW[lo:hi], logP[lo:hi], q.logDensity(points[lo:hi]))
	})
	for i, x := range points {
		if isUndefined(logP[i]) && len(s.edges) < mostEdges {
			s.edges = append(s.edges, edge{r.modes[0].centre, slices.Clone(x)})
		}
		if isUndefined(logW[i]) {
			logW[i] = math.Inf(-1)
		}
	}
	s.points, s.logP, s.logW = append(s.points, points...), append(s.logP, logP...), append(s.logW, logW...)
	return err
}

// healthy reports whether weights have a light tail, and waste at most three draws in four.
func healthy(d divergence.Diagnostics) bool { return d.Reliable && 4*d.ESS >= float64(d.N) }

// adapt returns a proposal fitted to the target, and its draws if they can be kept.
func (r *Run) adapt() (q proposal, kept *weighing, d divergence.Diagnostics, err error) {
	const rounds, good, poor = 5, 0.75, 0.01
	n := min(len(r.modes), 16) * r.affordable(4e6, 128*r.Dim(), 512+128*r.Dim())
	next := r.laplaceProposal()
	for round := range rounds {
		s := new(weighing)
		if err := r.weigh(s, next, n); err != nil {
			return nil, nil, d, err
		}
		now := smc.Diagnose(s.logW)
		improves := round == 0 || now.ESS > 1.1*d.ESS
		if round == 0 || now.ESS > 0.9*d.ESS { // a fitted proposal covers a skewed target better than its ESS shows
			q, kept, d = next, s, now
		}
		if !improves || d.ESS > good*float64(n) && r.Cost() > 1e5 || d.ESS < poor*float64(n) {
			break
		}
		w := make([]float64, n)
		smc.Normalise(w, s.logW)
		next = next.refit(s.points, w)
	}
	return q, kept, d, nil
}

// Importance weighs draws of a Student mixture that starts on the modes and is
// fitted to the target. It suits few dimensions, and gives the evidence directly.
func Importance(r *Run) (*Draws, error) {
	const mostBoosts = 3
	const tailEffort = 2e9 // multiply-adds, for deviations once the means are precise
	if r.unseen {
		return nil, failed("it has too many modes to find them all")
	}
	q, s, d, err := r.adapt()
	if err != nil {
		return nil, err
	}
	n := r.Particles
	if n > 0 {
		s = new(weighing)
	} else {
		needed := int(1.1 * float64(d.N) / d.ESS / (r.Precision * r.Precision))
		n = max(needed, r.affordable(3e7, 0, min(smc.DefaultParticles, cmp.Or(r.Crowded, math.MaxInt))))
	}
	for boosts := 0; d.ESS*5 >= float64(d.N); {
		if n > len(s.points) {
			if err := r.weigh(s, q, n-len(s.points)); err != nil {
				return nil, err
			}
		}
		d = smc.Diagnose(s.logW)
		if !healthy(d) && boosts == mostBoosts {
			break
		}
		if !healthy(d) {
			q, s, boosts = q.boost(s), new(weighing), boosts+1
			continue
		}
		draws := r.weighted(s.points, s.logW, d)
		means, deviations := shortfall(draws.Errors, r.Precision)
		if n = len(s.points); n >= r.affordable(tailEffort, 0, 16*smc.DefaultParticles) {
			deviations = 0
		}
		if more := max(means, deviations); more > 1 && r.Particles == 0 {
			r.report("weighing", n, int(more*float64(n)))
			n = int(min(1.2*more, 4) * float64(n))
			continue
		}
		z, err := divergence.ReverseLogZ(s.logW)
		draws.LogZ, draws.LogZSE, draws.HasEvidence = z.Value, z.SE, err == nil
		return draws, r.checkEdges(s.edges, s.typical())
	}
	return nil, failed("importance sampling left %.1f effective draws of %d (Pareto k %.2f)", d.ESS, d.N, d.ParetoK)
}

// typical returns the log-densities at some points that have at least a tenth of the greatest weight.
func (s *weighing) typical() (logP []float64) {
	least := vec.Max(s.logW) - math.Ln10
	for i := 0; i < len(s.logW) && len(logP) < 1024; i++ {
		if s.logW[i] >= least {
			logP = append(logP, s.logP[i])
		}
	}
	return logP
}

// weighted returns independent draws, less those of no weight, where values may not be defined.
func (r *Run) weighted(points [][]float64, logW []float64, d divergence.Diagnostics) *Draws {
	w := make([]float64, len(logW))
	smc.Normalise(w, logW)
	draws := &Draws{Modes: len(r.modes), ESS: d.ESS, ParetoK: d.ParetoK, Stages: []float64{d.ESS}, Weights: w[:0], Points: make([][]float64, 0, len(w))}
	for i, x := range points {
		if w[i] > 1e-100 {
			draws.Points, draws.Weights = append(draws.Points, x), append(draws.Weights, w[i])
		}
	}
	draws.Values = r.Report(draws.Points)
	draws.Errors = weightedErrors(draws.Values, draws.Weights)
	return draws
}
