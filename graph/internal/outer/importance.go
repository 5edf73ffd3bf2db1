package outer

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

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

// wasted is the most draws that one effective draw may cost, half of them on the tails.
const wasted = 10

// healthy reports whether weights have a light tail, and waste few draws.
func healthy(d divergence.Diagnostics) bool { return d.Reliable && wasted*d.ESS >= float64(d.N) }

// adapt returns a proposal fitted to the target, and the share of its draws that are effective.
func (r *Run) adapt() (q proposal, efficiency float64, err error) {
	const rounds, good, poor = 5, 0.75, 0.01
	n := min(len(r.modes), 16) * r.affordable(4e6, 64*r.Dim(), 512+128*r.Dim())
	next := r.laplaceProposal()
	for range rounds {
		s := new(weighing)
		if err := r.weigh(s, next, n); err != nil {
			return nil, 0, err
		}
		now := smc.Diagnose(s.logW).ESS / float64(n)
		improves := now > 1.1*efficiency
		if now >= 0.9*efficiency { // a fitted proposal covers a skewed target better than its ESS shows
			q, efficiency = next, now
		}
		if !improves || efficiency > good && r.Cost() > 1e5 || efficiency < poor {
			break
		}
		w := make([]float64, n)
		smc.Normalise(w, s.logW)
		next = next.refit(s.points, w)
	}
	return q, efficiency, nil
}

// Importance weighs draws of a Student mixture that starts on the modes and is
// fitted to the target. It suits few dimensions, and gives the evidence directly.
func Importance(r *Run) (*Draws, error) {
	const mostBoosts, worthBoosting = 4, 3 // the shortfall past which a better proposal beats more draws
	const tailEffort = 1e9                 // multiply-adds, for the moments once the bulk is precise
	if r.unseen {
		return nil, failed("it has too many modes to find them all")
	}
	q, efficiency, err := r.adapt()
	if err != nil {
		return nil, err
	}
	if efficiency*wasted < 2 {
		return nil, failed("importance sampling leaves one draw in %.3g effective", 1/efficiency)
	}
	q = r.defended(q)
	n := cmp.Or(r.Particles, max(int(1.25/efficiency/(r.Precision*r.Precision)), r.affordable(3e7, 0, cmp.Or(r.Crowded, smc.DefaultParticles))))
	most := r.affordable(tailEffort, 0, 8*min(n, smc.DefaultParticles))
	for s, boosts := new(weighing), 0; ; {
		if err := r.weigh(s, q, n-len(s.points)); err != nil {
			return nil, err
		}
		d := smc.Diagnose(s.logW)
		if d.ESS == 0 || !healthy(d) && boosts == mostBoosts {
			return nil, failed("importance sampling left %.1f effective draws of %d (Pareto k %.2f)", d.ESS, d.N, d.ParetoK)
		}
		draws := r.weighted(s.points, s.logW, d)
		needed, wanted := shortfall(draws.Errors, r.Precision)
		switch {
		case !healthy(d):
			q, s, boosts = q.boost(draws.Points, draws.Weights), new(weighing), boosts+1
		case wanted > worthBoosting*max(needed, 1) && boosts < mostBoosts && n < most:
			q, s, boosts = q.boost(draws.Points, draws.influence()), new(weighing), boosts+1
		case r.Particles == 0 && (needed > 1 || wanted > 1 && n < most):
			r.report("weighing", n, int(max(needed, wanted)*float64(n)))
			n = int(min(1.2*max(needed, min(wanted, float64(most)/float64(n))), 4) * float64(n))
		default:
			z, err := divergence.ReverseLogZ(s.logW)
			draws.LogZ, draws.LogZSE, draws.HasEvidence = z.Value, z.SE, err == nil
			return draws, r.checkEdges(s.edges, s.typical())
		}
	}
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
