package stream

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

const (
	mixtureDraws = 1 << 14 // to which a mixture is fitted
	testDraws    = 1 << 11
	// settledParts is the most parts of a fitted mixture that is trusted to stand for its history.
	settledParts = 12
)

func (s *mixtureStore) seed(m *sum) uint64 { return vec.NewRand(s.spec.Seed, m.updates).Uint64() }

// sample draws the last state of a history.
func (s *mixtureStore) sample(next *sum, past *history) (*redraw, error) {
	d, err := s.sampleHistory(past, nil, mixtureDraws, s.seed(next))
	if errors.Is(err, ErrUnsupported) {
		return nil, fmt.Errorf("%w: the belief would be far from any Gaussian: use particles, or AcceptMisfit: %s", ErrDegenerate, err.Error())
	}
	if errors.As(err, new(*smc.Collapse)) {
		return nil, fmt.Errorf("%w: use a narrower prior, or a sensor with more noise", err)
	}
	return d, err
}

// account adds the errors of the draws d to next.
func (s *mixtureStore) account(next *sum, d *redraw) error {
	inherited := d.errors()
	if vec.Max(inherited)*fewestEffective > 1 && !s.spec.AcceptMisfit {
		return fmt.Errorf("%w: the belief has been drawn afresh so often that it is worth fewer than %d independent draws: give the state more noise",
			ErrDegenerate, fewestEffective)
	}
	next.drawn, next.inherited = true, inherited
	next.logZVariance += d.logZSE * d.logZSE
	return nil
}

// redrawCurved replaces the families that matter, of those whose step could not be
// linearised, by one that was drawn through the true step. The others stay, and so
// do parts that are too light for draws to show: they are the belief's tails.
func (s *mixtureStore) redrawCurved(next *sum, all families, dt float64, r *reading) (families, error) {
	logZ := all.logMass()
	var kept, curved families
	var before site.Mixture
	for _, f := range all {
		if f.curved && f.after.LogMass()-logZ > math.Log(tolerableMisfit/float64(len(all))) {
			curved, before = append(curved, f), append(before, f.before)
		} else {
			kept = append(kept, f)
		}
	}
	d, err := s.sample(next, curved.history(next.inherited, dt, r, false))
	if err == nil {
		err = s.account(next, d)
	}
	if err != nil && s.spec.AcceptMisfit {
		return all, nil
	}
	if err != nil {
		return nil, err
	}
	drawn := site.FitMixture(d.x, d.w, d.worth)
	drawn.Scale(d.logZ + before.LogMass())
	unseen := drawn.LogMass() + math.Log(4.0/mixtureDraws)
	for _, f := range curved {
		drawn = append(drawn, slices.DeleteFunc(f.after, func(c site.Component) bool { return c.LogW > unseen })...)
	}
	return append(kept, family{after: drawn}), nil
}

// draw fits next to draws of the history, and returns the gain in evidence.
func (s *mixtureStore) draw(next *sum, past *history) (float64, error) {
	d, err := s.sample(next, past)
	if err != nil {
		return 0, err
	}
	return s.adopt(next, past, d)
}

func (s *mixtureStore) adopt(next *sum, past *history, d *redraw) (float64, error) {
	next.parts = site.FitMixture(d.x, d.w, d.worth)
	if past.steps == 0 {
		next.parts, d = s.weighModes(next.parts, d, past, s.seed(next))
	}
	err := s.account(next, d)
	if err != nil {
		return 0, err
	}
	next.unsettled = len(next.parts) > settledParts
	next.rough = next.unsettled && blurs(next.parts, d, &past.last.reading)
	next.past = nil
	if next.unsettled || s.static() {
		next.past = past
	}
	return d.logZ - past.logZ, nil
}

// weighModes draws again from parts, the fit to d, as often near the light ones as
// near the heavy. A distant mode with a thousandth of the mass may hold most of the
// variance, and the few draws that it got in d do not give its weight.
func (s *mixtureStore) weighModes(parts site.Mixture, d *redraw, past *history, seed uint64) (site.Mixture, *redraw) {
	const rounds, light = 8, 0.05
	b, err := s.newBlock(past)
	calm := 0 // rounds in a row that changed nothing; one may be luck
	for round := uint64(0); round < rounds && calm < 2 && err == nil && (round > 0 || len(parts) <= settledParts); round++ {
		if !slices.ContainsFunc(parts, func(c site.Component) bool { return c.LogW < math.Log(light) }) {
			break
		}
		even := slices.Clone(parts)
		for k, c := range even {
			even[k].LogW = math.Log((math.Exp(c.LogW) + 1/float64(len(even))) / 2)
		}
		if round == 0 { // the light parts' shapes are still guesses
			even = widened(even)
		}
		again, _ := b.reweigh(widened(even), mixtureDraws, seed+2+round)
		if !(again.worth > mixtureDraws/8) {
			break
		}
		before := parts.Merged()
		parts, d = site.FitMixture(again.x, again.w, again.worth), again
		calm++
		if distance(before, parts.Merged()) > unmoved {
			calm = 0
		}
	}
	return parts, d
}

// unmoved is a distance, or a change in the log evidence, that is not worth a new fit.
const unmoved = 0.03

// distance returns the largest difference of b's means and deviations from a's, in a's deviations.
func distance(a, b site.Component) (largest float64) {
	for i, mean := range a.Mean {
		at := i * (len(a.Mean) + 1)
		if variance := a.Cov[at]; variance > 0 {
			largest = max(largest, math.Abs(b.Mean[i]-mean)/math.Sqrt(variance), math.Abs(b.Cov[at]/variance-1)/2)
		}
	}
	return largest
}

// blurs reports whether the mixture fits the reading far worse than the draws that
// it stands for. It is then over twice as thick as the ridge that they lie on.
func blurs(m site.Mixture, d *redraw, r *reading) bool {
	if r.sensor == nil {
		return false
	}
	median := func(x [][]float64, w []float64) float64 {
		logL, w := make([]float64, len(w)), slices.Clone(w)
		r.sensor.density.LogDensity(logL, new(probe).at(r, x))
		for i, v := range logL {
			if math.IsNaN(v) {
				logL[i] = math.Inf(-1)
			}
		}
		stat.SortWeighted(logL, w)
		return stat.Quantile(0.5, stat.Empirical, logL, w)
	}
	x, w := m.Points()
	vec.Exp(w, w)
	return median(x, w) < median(d.x, d.w)-1
}

// dueForTest reports whether a static state with so many readings is to be tested:
// after each from the second to the 64th, and then 32 times in each doubling.
func dueForTest(count int) bool {
	return count > 1 && bits.Len(uint(count))-bits.TrailingZeros(uint(count)) <= 6
}

// test holds the parts of a static state against the true joint density of its
// readings, and fits them again if that would move them. Each update passed alone,
// but their errors add up. It returns the gain in evidence, which was logZ.
func (s *mixtureStore) test(next *sum, logZ float64) (float64, error) {
	past := next.past
	b, err := s.newBlock(past)
	if errors.Is(err, ErrUnsupported) || err == nil && b.dim == 0 {
		return logZ, nil
	}
	if err != nil {
		return 0, err
	}
	d, claimed := b.reweigh(next.parts, testDraws, s.seed(next))
	if max(distance(claimed, site.Moments(d.x, d.w)), math.Abs(d.logZ-past.logZ-logZ)) < unmoved {
		return logZ, nil
	}
	d, _ = b.reweigh(widened(next.parts), mixtureDraws, s.seed(next)+1)
	if vec.Dot(d.w, d.w)*mixtureDraws < 3 {
		return s.adopt(next, past, d)
	}
	redrawn, err := s.draw(next, past)
	if err != nil && s.spec.AcceptMisfit {
		return logZ, nil
	}
	return redrawn, err
}

// widened returns m with a share of its weight on a copy of twice the width, which
// bounds the importance weights in its tails (Hesterberg, 1995).
func widened(m site.Mixture) (wide site.Mixture) {
	const share = 0.2
	for _, c := range m {
		cov := make([]float64, len(c.Cov))
		vec.Affine(cov, 4, c.Cov, 0)
		wide = append(wide,
			site.Component{LogW: c.LogW + math.Log(1-share), Mean: c.Mean, Cov: c.Cov},
			site.Component{LogW: c.LogW + math.Log(share), Mean: c.Mean, Cov: cov})
	}
	return wide
}
