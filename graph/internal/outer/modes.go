package outer

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A mode is a peak of the density, with Laplace's approximation there.
type mode struct {
	*metric
	logP, logMass float64
	hits          int // the searches that ended here
	// singular says that the density rises without bound, or until rounding stops it. A
	// mixture does that on a tied reading. Such a spike counts only if there is no true mode.
	singular bool
}

const (
	searchTolerance = 1e-3
	roughTolerance  = 0.1 // for coordinates that are about to be tuned, or a costly density
	modeRadius      = 0.5 // of the cloud that a mode's Gaussian is fitted to, in its deviations
	mostModes       = 48
	resolution      = 1e-13 // the least width of a true mode, relative to its place
	// negligible is the log of the share of the second moment below which a mode
	// is left out: a thousandth, with room for the error of Laplace's approximation.
	negligible = -10
)

// findModes climbs from dispersed starts. While modes that matter have been met
// only once or twice, it starts more searches.
func (r *Run) findModes() error {
	const perSearch = 300 // the multiples of a density's cost that one takes
	n := r.affordable(2e7/perSearch, 2*lanes, 32) &^ (lanes - 1)
	if r.Crowded > 0 {
		n = 2 * lanes
	}
	most := r.affordable(2e10/perSearch, 2*n, 1024)
	var all []*mode
	first := n
	for total := n; ; n, total = total, 2*total {
		peaks, err := r.starts(n)
		if err == nil {
			all, err = r.explore(all, peaks)
		}
		if err == nil && total == first {
			all, err = r.lookAround(all)
		}
		if err != nil {
			return err
		}
		r.modes = r.weighty(all)
		if !r.metRarely(3) || total >= most || len(all) >= mostModes {
			r.unseen = r.metRarely(2)
			return nil
		}
		r.report("looking for modes", total, most)
	}
}

// lookAround adds the modes that searches tend to miss.
func (r *Run) lookAround(known []*mode) ([]*mode, error) {
	onAxes, err := r.scan(highest(known))
	if err != nil {
		return nil, err
	}
	elsewhere, err := r.surprises(known)
	if peaks := append(onAxes, elsewhere...); err == nil && len(peaks) > 0 {
		return r.explore(known, peaks)
	}
	return known, err
}

// metRarely reports whether, among several modes, a heavy one was met fewer than so many times.
func (r *Run) metRarely(times int) bool {
	const heavy = -7 // the log of its mass over that of the heaviest
	rare := func(m *mode) bool { return m.hits < times && m.logMass > r.modes[0].logMass+heavy }
	return len(r.modes) > 1 && slices.ContainsFunc(r.modes, rare)
}

// explore climbs from the peaks, and adds the new modes that they reach to the known ones.
func (r *Run) explore(known []*mode, peaks []*peak) ([]*mode, error) {
	tolerance := searchTolerance
	if len(known) == 0 && (r.Tune(nil, nil) || r.Cost() > Costly) {
		tolerance = roughTolerance
	}
	if err := r.climb(peaks, roundMetric(peaks[0].point, 1), tolerance); err != nil {
		return nil, err
	}
	slices.SortStableFunc(peaks, higherFirst)
	for len(peaks) > 0 && (len(known) == 0 || highest(known).singular && len(known) < mostModes) {
		first, err := r.settle(peaks[0], nil, peaks[1:])
		if err != nil {
			return nil, err
		}
		known, peaks = append(known, first), peaks[1:]
		if first.singular && r.Tune(nil, nil) {
			break // its coordinates have changed, and would again
		}
	}
	peaks = slices.DeleteFunc(peaks, func(p *peak) bool { return r.claim(known, p) })
	if err := r.climb(peaks, highest(known).metric, searchTolerance); err != nil {
		return nil, err
	}
	slices.SortStableFunc(peaks, higherFirst)
	for _, p := range peaks {
		// A wider mode may be lower by a few nats a coordinate, and yet matter.
		top := highest(known)
		if r.claim(known, p) || p.logP < top.logP-30-5*math.Sqrt(float64(r.Dim())) || len(known) >= mostModes || r.joins(known, p) {
			continue
		}
		m, err := r.settle(p, top.metric, nil)
		if err != nil {
			return nil, err
		}
		if !r.claim(known, p) && !r.joins(known, p) {
			known = append(known, m)
		}
	}
	return known, r.ctx.Err()
}

// highest prefers any true mode to a singular one.
func highest(modes []*mode) *mode {
	top := modes[0]
	for _, m := range modes {
		if top.singular && !m.singular || top.singular == m.singular && m.logP > top.logP {
			top = m
		}
	}
	return top
}

// settle fits a Gaussian at a peak and climbs under it, until that gains little.
// For the first mode, which has no guess, the target tunes its coordinates too, and those of the other peaks.
func (r *Run) settle(p *peak, guess *metric, others []*peak) (*mode, error) {
	const rounds, enough = 8, 0.05
	tunes, settled, fits := guess == nil, false, false
	if guess == nil {
		guess = roundMetric(p.point, 0)
		for d, x := range p.point {
			guess.scale[d] = 1e-3 * max(math.Abs(x), 1e-2)
		}
	}
	for round := range rounds {
		var err error
		if guess, fits, err = r.curvature(p, guess, modeRadius); err != nil {
			return nil, err
		}
		before := p.logP
		if err := r.climb([]*peak{p}, guess, searchTolerance); err != nil {
			return nil, err
		}
		settled = p.logP-before < enough
		if tunes && round < rounds-1 {
			volume := guess.logVolume()
			if tunes, err = r.retune(guess.at(p.point), r.foot(p.logP), append(others, p)); err != nil {
				return nil, err
			}
			if settled = settled && !tunes; tunes {
				// Under good coordinates a mode is about a standard normal, so its volume stops changing.
				tunes = round < 1 || round < 3 && math.Abs(volume) > 0.2*float64(r.Dim())
				guess = roundMetric(p.point, 0.1)
			}
		}
		if settled {
			break
		}
	}
	m := &mode{metric: guess.at(p.point), logP: p.logP, logMass: p.logP + guess.logVolume(), hits: 1, singular: !settled || !fits}
	for d, x := range m.centre {
		m.singular = m.singular || m.scale[d] < resolution*math.Abs(x) || m.scale[d] < 1e-100
	}
	return m, nil
}

// retune lets the target tune its coordinates around m, and moves the peaks to them.
func (r *Run) retune(m *metric, floor float64, peaks []*peak) (bool, error) {
	const size = 32
	if !r.Tune(nil, nil) {
		return false, nil
	}
	around, err := r.cloud(m, size, modeRadius, floor)
	if err != nil || len(around.points) < 2 {
		return false, err
	}
	points := make([][]float64, len(peaks))
	for i, p := range peaks {
		points[i] = p.point
	}
	r.Tune(around.points, points)
	logP, err := r.score(nil, points)
	for i, p := range peaks {
		if p.logP = logP[i]; !special.Finite(p.logP) {
			p.logP = math.Inf(-1)
		}
	}
	return true, err
}

// claim counts a peak for the mode that it stands on, if there is one.
func (r *Run) claim(known []*mode, p *peak) bool {
	work := make([]float64, r.Dim())
	for _, m := range known {
		if m.distance(p.point, work) < 1 && p.logP < m.logP+1 {
			m.hits++
			return true
		}
	}
	return false
}

// joins counts a peak for a mode to which a straight path leads without dipping, if there is one.
func (r *Run) joins(known []*mode, p *peak) bool {
	const stops, dip = 8, 0.5
	work := make([]float64, r.Dim())
	m := slices.MinFunc(known, func(a, b *mode) int { return cmp.Compare(a.distance(p.point, work), b.distance(p.point, work)) })
	path := r.newPoints(stops)
	vec.Sub(work, m.centre, p.point)
	for i, x := range path {
		vec.AddScaled(x, p.point, (float64(i)+0.5)/stops, work)
	}
	logP, err := r.score(nil, path)
	if low, _ := vec.MinMax(logP); err != nil || m.singular || !(low > p.logP-dip) || p.logP > m.logP+1 {
		return false
	}
	m.hits++
	return true
}

// weighty returns the modes that could move a mean or a deviation, heaviest first.
func (r *Run) weighty(all []*mode) []*mode {
	modes := slices.SortedStableFunc(slices.Values(all), func(a, b *mode) int { return cmp.Compare(b.logMass, a.logMass) })
	if !highest(modes).singular {
		modes = slices.DeleteFunc(modes, func(m *mode) bool { return m.singular })
	} else {
		modes = modes[:1]
	}
	top, y := modes[0], make([]float64, r.Dim())
	doubt := 0.0 // of a volume whose axes are not all fitted
	if r.Dim() > denseDim {
		doubt = math.Sqrt(float64(r.Dim())) / 4
	}
	return slices.DeleteFunc(modes, func(m *mode) bool {
		top.distance(m.centre, y)
		vec.Mul(y, y, y)
		return m.logMass-top.logMass+math.Log1p(vec.Max(y))+doubt < negligible
	})
}
