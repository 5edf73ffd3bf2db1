package ep

import (
	"fmt"
	"math"

	"github.com/loupe/loupe/vec"
)

const (
	// restarts is the number of dispersed starts. A mode that draws half of them is missed once in 256 times.
	restarts = 8
	// A restart need only show where it is going.
	restartTolerance, restartIterations = 0.05, 60
	// It may take restartEffort times the evaluations that the answer took, or leastEffort
	// if that is more. A start far from any mode can make every integral slow.
	restartEffort, leastEffort = 4, 1 << 25
	// distinctModes is the distance, in standard deviations, from which a fixed point is another one.
	distinctModes = 1
)

// searchModes runs the engine again from dispersed starts. It returns an error if
// one ends at another fixed point, with evidence enough to change the answer.
// Chains cannot see that, since they stay near q. evaluations is the effort that q took.
func (sol *solution) searchModes(converge engine, q gaussian, evaluations int64) error {
	if concave, err := sol.logConcave(); concave || err != nil {
		return err
	}
	settings := *sol.in.Settings
	settings.Tolerance, settings.MaxIterations, settings.Watch, settings.Progress = restartTolerance, restartIterations, nil, nil
	for k := range restarts {
		if sol.in.Progress != nil {
			sol.in.Progress("looking for other modes", k, restarts)
		}
		r := sol.clone()
		r.in.Settings, r.workers = &settings, newWorkers()
		r.effort = &effort{limit: max(restartEffort*evaluations, leastEffort)}
		clear(r.anchors)
		means, logZ, err := r.restart(converge, vec.NewRand(settings.Seed, uint64(numCrews+k)))
		if err := sol.ctx.Err(); err != nil {
			return err
		}
		if err != nil {
			continue // a start that leads nowhere says nothing of the answer
		}
		if err := sol.weighMode(q, means, logZ); err != nil {
			return err
		}
	}
	return nil
}

// logConcave reports whether every factor is log-concave, so that there is one mode.
func (r *run) logConcave() (bool, error) {
	if len(r.transitions) > 0 {
		return false, nil
	}
	others, err := r.each(len(r.sites), func(w *worker, i int32) (float64, error) {
		mean, cov := r.belief(i)
		if w.LogConcave(r.functions[i], r.bases[i], mean, cov) {
			return 0, nil
		}
		return 1, nil
	})
	return others == 0, err
}

// restart returns the means and the evidence of the fixed point that a dispersed first pass leads to.
func (r *run) restart(converge engine, rng *vec.Rand) (means []float64, logZ float64, err error) {
	if err := r.firstPass(rng); err != nil {
		return nil, 0, err
	}
	q, summary, err := converge(r, false)
	if err != nil {
		return nil, 0, err
	}
	means, _ = r.marginals(q)
	return means, summary.LogZ, nil
}

// weighMode returns an error if mixing in a mode with these means and this evidence
// would take half of what a mean or a standard deviation is allowed.
func (sol *solution) weighMode(q gaussian, means []float64, logZ float64) error {
	farthest, distance := 0, 0.0
	for c, variance := range q.variances {
		if d := math.Abs(means[c]-q.means[c]) / math.Sqrt(variance); variance > 0 && d > distance {
			farthest, distance = c, d
		}
	}
	share := 1 / (1 + math.Exp(sol.summary.LogZ-logZ))
	shift, widening := share*distance, share*distance*distance/2
	if distance > distinctModes && (shift > allowed[statMean]/2 || widening > allowed[statSD]/2) {
		return sol.doubtOn(sol.variableOf(farthest),
			fmt.Sprintf("the posterior has another mode %.3g standard deviations away, with %.2g%% of their mass", distance, 100*share))
	}
	return nil
}
