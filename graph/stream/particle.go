package stream

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/internal/codec"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

const (
	defaultParticles = 4096
	fewestParticles  = 256

	// fewestEffective is how many independent draws each mean must be worth. It is
	// above the 15 that smc's groups of neighbours show when each is one family.
	fewestEffective = 20
)

// A cloud is what a state holds beside its particles, which lie in x by dimension.
type cloud struct {
	filter  *smc.Filter // never changed once its step is over
	parents []int32     // among the previous state's particles; empty if each is its own
	redrawn bool        // the particles have no parents: they were tempered

	older, newer *history  // nil in a state from a file of version 1
	inherited    []float64 // see anchor
	alarm        int       // rises with each reading that states far from the particles would fit better
}

// A particleStore draws particles from the step and weighs them by the sensors.
// The random streams are part of the state, so a replay gives the same bits.
type particleStore struct {
	*Model
	n       int
	cursors []cursor // by worker
	weights []float64

	dt          float64
	conditional factor.Conditional // the step across dt
}

// A cursor is working memory for one block of particles.
type cursor struct {
	probe
	terms          smc.Terms
	gathered, term smc.Scratch
	x, given       [][]float64
}

const noDraws = "it cannot be drawn from"

func (m *Model) particleCount() int { return cmp.Or(m.spec.Particles, defaultParticles) }

func (m *Model) particles() (kind, error) {
	n := m.particleCount()
	if n > maxFloats/4/(m.state.Dim+1) {
		return kind{}, fmt.Errorf("%w: %d particles of dimension %d", ErrTooLarge, n, m.state.Dim)
	}
	if _, ok := m.prior.(factor.Conditional); !ok {
		return kind{}, fmt.Errorf("the prior: %w: %s", ErrUnsupported, noDraws)
	}
	if !m.static() {
		if _, err := stepAs[factor.Conditional](m, 1, noDraws); err != nil {
			return kind{}, err
		}
	}
	return kind{method: graph.Particles, floats: n * (m.state.Dim + 1), newStore: func() store {
		return &particleStore{Model: m, n: n, cursors: make([]cursor, par.Workers()), weights: make([]float64, n)}
	}}, nil
}

// rows points view at particles lo to hi of s.
func (p *particleStore) rows(view [][]float64, s *state, lo, hi int) [][]float64 {
	view = view[:0]
	for row := range slices.Chunk(s.x, p.n) {
		view = append(view, row[lo:hi])
	}
	return view
}

func (p *particleStore) begin(dst *state) (float64, error) {
	dst.x, dst.cloud = make([]float64, p.n*p.state.Dim), &cloud{filter: smc.NewFilter(p.n, p.spec.Seed)}
	dst.cloud.newer = &history{anchor: new(anchor)}
	dst.cloud.older = dst.cloud.newer
	p.prior.(factor.Conditional).Draw(p.rows(nil, dst, 0, p.n), nil, vec.NewRand(p.spec.Seed, 0))
	if !sqrtinfo.Finite(dst.x) {
		return 0, errors.New("a draw is not finite")
	}
	return 0, nil
}

func (p *particleStore) step(dst, src *state, dt float64, r *reading) (logZ float64, err error) {
	if dt > 0 && dt != p.dt {
		if p.conditional, err = stepAs[factor.Conditional](p.Model, dt, noDraws); err != nil {
			p.dt = 0
			return 0, err
		}
		p.dt = dt
	}
	if dst.cloud == nil {
		dst.x, dst.cloud = make([]float64, len(src.x)), new(cloud)
	}
	f := src.cloud.filter.Clone()
	parents := dst.cloud.parents[:0]
	*dst.cloud = *src.cloud
	dst.cloud.filter, dst.cloud.parents, dst.cloud.redrawn = f, parents, false
	if dt == 0 {
		copy(dst.x, src.x)
	} else if f.Due() { // only before a move, which sets the copies apart again
		dst.cloud.parents = append(dst.cloud.parents, f.Resample()...)
	}
	if dt == 0 && r == nil {
		return 0, nil
	}
	p.remember(dst.cloud, src, dt, r)
	var before []float64 // the log-weights without the reading
	if r != nil && r.sensor.fitted {
		before = slices.Clone(f.LogWeights())
	}
	err = f.Step(func(worker, lo, hi int, logW []float64, rng *vec.Rand) error {
		c := &p.cursors[worker]
		if c.x = p.rows(c.x, dst, lo, hi); dt > 0 {
			p.draw(c, src, dst.cloud.parents, lo, hi, rng)
		}
		return c.weigh(logW, r)
	})
	if before != nil {
		err = cmp.Or(r.coversPrior(p.rows(nil, dst, 0, p.n), before), err)
	}
	if r != nil {
		err = p.rescue(dst, src, dt, r, err)
	}
	if err == nil && r != nil {
		err = p.vouch(dst, r)
	}
	if errors.As(err, new(*smc.Collapse)) {
		err = fmt.Errorf("%w: use more particles, a sensor with heavier tails, or the method ep", err)
	}
	logZ = dst.cloud.filter.Evidence() - src.cloud.filter.Evidence()
	dst.cloud.older.logZ += logZ
	dst.cloud.newer.logZ += logZ
	return logZ, err
}

// draw fills c.x from the step, given its parents in src.
func (p *particleStore) draw(c *cursor, src *state, parents []int32, lo, hi int, rng *vec.Rand) {
	if len(parents) == 0 {
		c.given = p.rows(c.given, src, lo, hi)
		p.conditional.Draw(c.x, c.given, rng)
		return
	}
	given := c.gathered.Block(len(c.x), hi-lo)
	for d, row := range given {
		smc.Gather(row, src.x[d*p.n:][:p.n], parents[lo:hi])
	}
	p.conditional.Draw(c.x, given, rng)
}

// weigh adds the reading's log-density at c.x to logW.
func (c *cursor) weigh(logW []float64, r *reading) error {
	for _, row := range c.x {
		if !sqrtinfo.Finite(row) {
			return errors.New("the step gave a state that is not finite: an argument, such as a variance, has left its range")
		}
	}
	if r == nil {
		return nil
	}
	term := c.term.Block(1, len(logW))[0]
	r.sensor.density.LogDensity(term, c.at(r, c.x))
	c.terms.Add(logW, term, 0)
	if fault, ok := c.terms.Close(logW); ok {
		return errNoSense("its log-density", fault.Value, fault.At(c.x))
	}
	return nil
}

// vouch makes the checks that weights alone cannot. A fitted sensor must have
// seen such states. And before each resampling, the particles must still be
// diverse: a coordinate with little noise of its own ends as copies of a few
// ancestors, whose weights look perfect.
func (p *particleStore) vouch(s *state, r *reading) error {
	f := s.cloud.filter
	x := p.rows(nil, s, 0, p.n)
	err := r.covers(x, f.LogWeights())
	resampled := f.ESS() == float64(p.n)
	if err != nil || !f.Due() && !resampled {
		return err
	}
	_, err = p.meanErrors(x, s.cloud)
	return err
}

// meanErrors returns the standard error of each coordinate's mean, unless one is
// not much below the coordinate's spread.
func (p *particleStore) meanErrors(x [][]float64, c *cloud) ([]float64, error) {
	se, shares := p.errorsOf(x, c)
	d := slices.IndexFunc(shares, func(share float64) bool { return share*fewestEffective > 1 })
	if d >= 0 {
		return nil, p.errFew(fmt.Sprintf("in coordinate %d", d))
	}
	return se, nil
}

// errorsOf returns the standard error of each coordinate's mean, and its square as a
// share of the variance. Relatives are neighbours, so groups of neighbours show the
// error that shared ancestors cause. It leaves the weights in p.weights.
func (p *particleStore) errorsOf(x [][]float64, c *cloud) (se, shares []float64) {
	smc.Normalise(p.weights, c.filter.LogWeights())
	se, shares = make([]float64, len(x)), make([]float64, len(x))
	z := p.cursors[0].term.Block(1, p.n)[0]
	for d, row := range x {
		vec.Affine(z, 1, row, -vec.Dot(row, p.weights))
		vec.Mul(z, z, z)
		variance := vec.Dot(z, p.weights)
		se[d] = smc.FilterMeanSE(row, p.weights)
		if c.inherited != nil {
			se[d] = math.Sqrt(se[d]*se[d] + c.inherited[d]*variance)
		}
		if variance > 0 {
			shares[d] = se[d] * se[d] / variance
		}
	}
	return se, shares
}

// effectiveFamilies returns the effective sample size once the weights of
// particles with one ancestor are pooled. The ancestors ascend.
func effectiveFamilies(ancestors []int32, w []float64) float64 {
	var family, squares float64
	for i, a := range ancestors {
		if i > 0 && a != ancestors[i-1] {
			family, squares = 0, squares+family*family
		}
		family += w[i]
	}
	return 1 / (squares + family*family)
}

func (p *particleStore) errFew(where string) error {
	return fmt.Errorf("%w: %s the %d particles are worth fewer than %d independent ones: "+
		"use more, give the state more noise, look less far back, or use the method ep", ErrDegenerate, where, p.n, fewestEffective)
}

func (*particleStore) proper(*state) bool { return true }

func (p *particleStore) marginal(dst []float64, s *state) ([]float64, error) {
	b, err := p.smooth([]entry{{state: *s}})
	if err != nil {
		return dst, err
	}
	return appendSummary(dst, b, p.state.States)
}

// smooth gives the last particles' weights to their ancestors.
func (p *particleStore) smooth(path []entry) (belief.Belief, error) {
	if slices.ContainsFunc(path[1:], func(e entry) bool { return e.cloud.redrawn }) {
		return p.smoothAfresh(path)
	}
	line := make([]int32, p.n)
	for i := range line {
		line[i] = int32(i)
	}
	for _, e := range slices.Backward(path[1:]) {
		if len(e.cloud.parents) > 0 {
			smc.Gather(line, e.cloud.parents, line)
		}
	}
	x, f := belief.NewBlock(p.state.Dim, p.n), path[len(path)-1].cloud.filter
	for d, row := range x {
		smc.Gather(row, path[0].x[d*p.n:][:p.n], line)
	}
	se, err := p.meanErrors(x, path[len(path)-1].cloud)
	if families := effectiveFamilies(line, p.weights); len(path) > 1 && (err != nil || families < p.wanted()/2) {
		b, failed := p.smoothAfresh(path)
		if failed == nil || err != nil || families < fewestEffective {
			return b, failed
		}
	}
	if err != nil {
		return nil, err
	}
	sample, err := belief.NewSample(x, f.LogWeights())
	if err != nil {
		return nil, err
	}
	return sample.With(belief.Origin{Diagnostics: f.Worst(), MeanSE: se})
}

func (*particleStore) encode(w *codec.Writer, s *state) error {
	w.Floats(s.x)
	s.cloud.filter.Encode(w)
	s.cloud.older.encode(w)
	s.cloud.newer.encode(w)
	w.Floats(s.cloud.inherited)
	w.Int(s.cloud.alarm)
	return nil
}

func (p *particleStore) decode(r *codec.Reader, dst *state) {
	if dst.x = r.Floats(); len(dst.x) != p.n*p.state.Dim || !sqrtinfo.Finite(dst.x) {
		r.Fail(errors.New("its particles are not the model's"))
	}
	c := &cloud{filter: smc.DecodeFilter(r, p.n)}
	dst.cloud = c
	if r.Version > 1 {
		c.older, c.newer = p.decodeHistory(r), p.decodeHistory(r)
		c.inherited, c.alarm = p.decodeInherited(r), r.Int()
	}
}
