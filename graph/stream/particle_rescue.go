package stream

import (
	"errors"
	"fmt"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

// Particles drawn from the step know nothing of the reading. When too few of them
// fit it, the step is taken again: first with many more draws, and then by
// tempering a block of the last steps towards their readings.

const (
	mostCopies = 32 // of each particle, when the step is taken again
	// A surprise adds two to a cloud's alarm, and any other reading takes one off.
	alarmed, mostAlarm = 3, 5
	// The strain of a fitted anchor that is no reason to look further back, and the most that is allowed.
	slightStrain, mostStrain = 0.04 * 0.04, 0.07 * 0.07
)

// wanted returns the effective sample size that a reading should leave.
func (p *particleStore) wanted() float64 { return min(float64(p.n)/5, 1000) }

// remember adds a leg to the histories of src, and gives them to dst. There are
// two, begun in turns, so that one is always some way back and neither grows long.
func (p *particleStore) remember(dst *cloud, src *state, dt float64, r *reading) {
	older, newer := src.cloud.older, src.cloud.newer
	mostSteps := min(6, max(1, (usualBlock/p.state.Dim-1)/2))
	if newer == nil || newer.count >= longestHistory/2 || dt > 0 && newer.steps >= mostSteps {
		older, newer = newer, p.historyAt(src)
	}
	if older == nil {
		older = newer
	}
	dst.older, dst.newer = older.then(dt, r), newer.then(dt, r)
}

// historyAt returns a history that starts with the particles of s.
func (p *particleStore) historyAt(s *state) *history {
	logW := slices.Clone(s.cloud.filter.LogWeights())
	_, shares := p.errorsOf(p.rows(nil, s, 0, p.n), s.cloud)
	return &history{anchor: &anchor{x: slices.Clone(s.x), logW: logW, inherited: shares}}
}

// rescue takes the step to dst again, if its first try, which ended in tried, was not good enough.
func (p *particleStore) rescue(dst, src *state, dt float64, r *reading, tried error) error {
	collapsed := errors.As(tried, new(*smc.Collapse))
	if tried != nil && !collapsed {
		return tried
	}
	ess := dst.cloud.filter.ESS()
	if collapsed && !(ess < p.wanted()) {
		ess = 0
	}
	var missed, surprising bool
	if ess > 0 {
		missed, surprising = p.lookOutside(dst, r, dst.cloud.filter.Evidence()-src.cloud.filter.Evidence())
	}
	dst.cloud.alarm = max(src.cloud.alarm-1, 0)
	if surprising && ess >= p.wanted() {
		dst.cloud.alarm = min(src.cloud.alarm+2, mostAlarm)
	}
	missed = missed || dst.cloud.alarm >= alarmed
	if ess >= p.wanted() && !missed {
		return nil
	}
	_, generative := p.conditional.(factor.Generative) // else the step cannot be tempered
	if dt > 0 && ess > 0 && ess < p.wanted() && (ess*mostCopies > p.wanted() || !generative) {
		worth, err := p.oversample(dst, src, r, min(mostCopies, int(2*p.wanted()/ess)+1))
		if err != nil || worth >= p.wanted() && !missed {
			return err
		}
		ess, tried = worth, nil
		if worth < fewestEffective {
			tried = &smc.Collapse{Reason: fmt.Sprintf("it leaves %.1f effective particles, even from many more draws", worth)}
		}
	}
	err := p.temper(dst, src, dt, r)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrUnsupported):
		return tried
	case tried == nil && ess >= p.wanted()/2:
		return nil
	}
	return err
}

// lookOutside tries the reading at states beyond the particles, which a heavy-tailed
// sensor may favour with no sign of it in their weights. It reports whether they
// seem to have some of the posterior, and whether any fits far better than the
// particles, whose mean likelihood is exp(logZ).
func (p *particleStore) lookOutside(s *state, r *reading, logZ float64) (missed, surprising bool) {
	const probes, surprise, negligible = 128, 5, -6
	if p.state.States > 0 || p.state.Integer || r.sensor.fitted {
		return false, false
	}
	c := &p.cursors[0]
	work := c.gathered.Block(p.state.Dim+2, probes)
	x, squares, logL := work[2:], work[0], work[1]
	clear(squares)
	for d, row := range x {
		all := s.x[d*p.n:][:p.n]
		for i := range row {
			row[i] = all[i*p.n/probes]
		}
		if onLattice(row) {
			return false, false
		}
		mean := vec.Sum(row) / probes
		vec.Affine(row, 1, row, -mean)
		variance := vec.Dot(row, row) / probes
		for i, offset := range row {
			offset *= [...]float64{2, 3, 4, 6, 2, 3, 12, 40}[i%8]
			row[i] = mean + offset
			if variance > 0 {
				squares[i] += offset * offset / variance
			}
		}
	}
	r.sensor.density.LogDensity(logL, c.at(r, x))
	reached := float64(p.state.Dim) + 9 // the squared distance within which particles are plenty
	for i, v := range logL {
		surprising = surprising || v-logZ > surprise
		missed = missed || squares[i] > reached && v-logZ > 3 && v-logZ-(squares[i]-float64(p.state.Dim-1))/2 > negligible
	}
	return missed, surprising
}

// oversample draws the step so many times for each particle, weighs the draws, and
// resamples them into dst. It returns how many independent draws that is worth.
func (p *particleStore) oversample(dst, src *state, r *reading, copies int) (worth float64, err error) {
	f, total := src.cloud.filter.Clone(), p.n*copies
	seed := f.Seed()
	parents, logW, x := make([]int32, total), make([]float64, total), belief.NewBlock(p.state.Dim, total)
	smc.Normalise(p.weights, f.LogWeights())
	rng := vec.NewRand(seed, 0)
	smc.Systematic(parents, p.weights, rng.Float64())
	errs := make([]error, smc.Blocks(total))
	smc.EachBlock(total, func(worker, block, lo, hi int) {
		c := &p.cursors[worker]
		c.x = smc.Window(c.x, x, lo, hi)
		p.draw(c, src, parents, lo, hi, vec.NewRand(seed, 1+uint64(block)))
		errs[block] = c.weigh(logW[lo:hi], r)
	})
	for _, err := range errs {
		if err != nil {
			return 0, err
		}
	}
	if smc.Diagnose(logW).ESS == 0 {
		return 0, errImpossible
	}
	w, picks := make([]float64, total), make([]int32, p.n)
	logGain := smc.Normalise(w, logW)
	smc.Systematic(picks, w, rng.Float64())
	for d, row := range p.rows(nil, dst, 0, p.n) {
		smc.Gather(row, x[d], picks)
	}
	dst.cloud.parents = slices.Grow(dst.cloud.parents[:0], p.n)[:p.n]
	smc.Gather(dst.cloud.parents, parents, picks)
	families := effectiveFamilies(parents, w)
	f.Restart(logGain, max(0, 1/families-vec.Dot(p.weights, p.weights)))
	dst.cloud.filter = f
	return min(1/vec.Dot(w, w), 2*families), nil
}

// temper sets dst to draws of a block that ends with the reading.
func (p *particleStore) temper(dst, src *state, dt float64, r *reading) error {
	f, older := src.cloud.filter.Clone(), dst.cloud.older
	seed := f.Seed()
	pasts := []*history{p.historyAt(src).then(dt, r), older}
	if dst.cloud.alarm > 0 { // the particles of src may have missed a turning
		pasts = pasts[1:]
	}
	best, err := p.sampleBest(pasts, nil, seed)
	if err != nil {
		return err
	}
	picks := make([]int32, p.n)
	smc.Systematic(picks, best.w, vec.NewRand(seed, 0).Float64())
	for d, row := range p.rows(nil, dst, 0, p.n) {
		smc.Gather(row, best.x[d], picks)
	}
	f.Restart(best.logZ, best.logZSE*best.logZSE+best.strain*best.stretch*best.stretch)
	dst.cloud.filter, dst.cloud.parents = f, dst.cloud.parents[:0]
	dst.cloud.inherited, dst.cloud.redrawn = best.inherited, true
	return nil
}

// sampleBest draws the state in which some histories end, given also the readings
// of the path that goes on from there. It starts from the prior if the last history
// does. Otherwise it takes the first whose particles the readings do not leave behind.
func (p *particleStore) sampleBest(pasts []*history, path []entry, seed uint64) (best *redraw, err error) {
	if pasts[len(pasts)-1].anchor.isPrior() {
		slices.Reverse(pasts)
	}
	for _, past := range pasts {
		var d *redraw
		d, err = p.sampleHistory(past, path, max(p.n, defaultParticles), seed)
		if err != nil {
			continue
		}
		d.logZ -= past.logZ
		if best == nil || d.strain < best.strain {
			best = d
		}
		if d.strain < slightStrain {
			break
		}
	}
	switch {
	case best == nil:
		return nil, err
	case best.strain > mostStrain*max(1, defaultParticles/float64(p.n)):
		return nil, &smc.Collapse{Reason: fmt.Sprintf("the readings put the earlier states %.0f deviations from their particles", best.stretch)}
	}
	return best, nil
}

// smoothAfresh samples the path as one block, for when the particles have too few ancestors on it.
func (p *particleStore) smoothAfresh(path []entry) (belief.Belief, error) {
	first := &path[0].state
	pasts := []*history{p.historyAt(first)}
	if first.cloud.older != nil {
		pasts = append(pasts, first.cloud.older)
	}
	d, err := p.sampleBest(pasts, path, first.cloud.filter.Clone().Seed())
	if errors.Is(err, ErrUnsupported) {
		return nil, p.errFew("back then")
	}
	if err != nil {
		return nil, err
	}
	return d.belief()
}
