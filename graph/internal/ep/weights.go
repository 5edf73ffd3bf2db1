package ep

import (
	"fmt"
	"math"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/vec"
)

// healthyShare is the least effective sample size, as a share of the draws, at
// which importance weights are used. Below it coupled chains have less noise.
const healthyShare = 0.6

// weigh tests q by the importance weights exp(r) of its own draws. It decides
// nothing unless they pass the diagnostics of Vehtari, Simpson, Gelman, Yao and
// Gabry, "Pareto smoothed importance sampling" (2024). It leaves each crew at a draw from q.
func (t *trial) weigh() (found finding, decided bool, err error) {
	// A pilot gives the weights' scale, so that 1 can be taken from each as a control variate.
	if err := t.startAfresh(); err != nil {
		return found, false, err
	}
	pilot := t.gather(func(c *crew) []float64 { return c.logs })
	health, err := divergence.Diagnose(pilot)
	if err != nil || health.ESS < healthyShare*float64(len(pilot)) {
		return found, false, t.checkSupport()
	}
	logScale := vec.LogSumExp(pilot) - math.Log(float64(len(pilot)))
	for done, draws := 0, minDraws; draws <= t.usualDraws; done, draws = draws, 2*draws {
		if err := t.repeat(draws-done, func(w *worker, c *crew) { t.weighLanes(w, c, logScale) }); err != nil {
			return found, false, err
		}
		t.report(draws)
		if err := t.checkSupport(); err != nil {
			return found, false, err
		}
		logW := t.fromQ()
		health, err := divergence.Diagnose(logW)
		if err != nil || !health.Reliable || health.ESS < healthyShare*float64(draws) {
			break
		}
		v := t.judge(math.Exp(vec.LogSumExp(logW)-logScale), 1)
		if d, failed := v.clearFailure(); failed {
			return found, false, t.reject(d)
		}
		if v.clearPass() {
			found.how = fmt.Sprintf("importance weights of %d draws", draws)
			found.logRatio, err = divergence.ReverseLogZ(logW)
			return found, true, err
		}
	}
	return found, false, nil
}

func (t *trial) weighLanes(w *worker, c *crew, logScale float64) {
	t.draw(w, c, c.x, c.logs)
	c.fromQ = append(c.fromQ, c.logs...)
	block := w.projected.Size(2, t.lanes)
	z, excess := block[0], block[1]
	vec.ExpShift(excess, c.logs, logScale)
	vec.Affine(excess, 1, excess, -1)
	for i := range t.watches {
		project(z, t.watches[i].z, c.x)
		c.gaps[i].addWeighted(z, excess)
	}
}
