package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/codec"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

const (
	mostParts = 32
	// tolerableMisfit is the share of a belief that may come from updates that failed their tests.
	tolerableMisfit = 0.01
	// mostSkewness moves the 5% points of a prediction by a sixth of a deviation.
	mostSkewness = 0.6
	// Shares of a predicted variance that are owed to a step's curvature: one that is
	// too small to give that skewness, and one that is too large in itself.
	slightCurvature, mostCurvature = 0.02, 0.3
)

// A sum is what a state of a mixtureStore holds beside x, which is the packed
// Gaussian with the belief's moments. It is immutable.
type sum struct {
	parts site.Mixture // nil if x is the whole belief
	past  *history     // kept while the state is static or the belief unsettled; else nil

	drawn  bool // the parts were fitted to draws
	curved bool // the step that led here could not be linearised
	// An unsettled belief took many parts, as a ring does, so the next reading is
	// absorbed by way of past. For a rough one even those were too few.
	unsettled, rough bool

	inherited    []float64 // see anchor
	logZVariance float64
	updates      uint64 // so far: it seeds the draws
}

// A mixtureStore is a Gaussian-sum filter. Each part goes through the arithmetic of
// a gaussianStore, and each update is tested against the reading's true density.
// Where one fails, the belief is drawn from its history and a new mixture fitted.
type mixtureStore struct {
	*gaussianStore
	rows       sqrtinfo.Rows
	from, onto state // one part, packed, before and after a step
	// leaders holds the log-weight of the heaviest product so far after each site of
	// the reading, and heaviest that of the heaviest family.
	leaders  []float64
	heaviest float64
}

func (m *Model) mixture() (kind, error) {
	single, err := m.gaussian(graph.EP)
	if err != nil {
		return kind{}, err
	}
	n := m.state.Dim
	return kind{
		method: graph.EP, mixes: true, floats: single.floats + mostParts*n*(n+1),
		newStore: func() store { return &mixtureStore{gaussianStore: single.newStore().(*gaussianStore)} },
	}, nil
}

func (s *mixtureStore) begin(dst *state) (float64, error) {
	dst.sum = new(sum)
	return s.gaussianStore.begin(dst)
}

func (s *mixtureStore) step(dst, src *state, dt float64, r *reading) (float64, error) {
	if dt == 0 && r == nil {
		dst.x, dst.sum = append(dst.x[:0], src.x...), src.sum
		return 0, nil
	}
	next, err := s.remember(src.sum, dt, r)
	if err != nil {
		return 0, err
	}
	linearStep, err := s.linearOver(dt)
	if err != nil {
		return 0, err
	}
	dst.sum = next
	var logZ float64
	switch {
	case next.parts == nil && linearStep && (r == nil || r.sensor.rows != nil):
		logZ, err = s.gaussianStore.step(dst, src, dt, r)
	case next.unsettled && r != nil:
		next.curved = !linearStep
		logZ, err = s.draw(next, next.past)
		if errors.Is(err, ErrDegenerate) && (!src.sum.rough || s.spec.AcceptMisfit) {
			next.past, next.unsettled = nil, false
			logZ, err = s.update(next, src, dt, r, linearStep)
		}
		if err == nil {
			err = s.keep(dst, r)
		}
	default:
		logZ, err = s.update(next, src, dt, r, linearStep)
		if err == nil {
			err = s.keep(dst, r)
		}
	}
	if err == nil && next.past != nil {
		next.past.logZ += logZ
	}
	return logZ, err
}

// remember returns a copy of from, with the leg added to its history if that has room.
func (s *mixtureStore) remember(from *sum, dt float64, r *reading) (*sum, error) {
	next := *from
	next.drawn, next.curved = false, false
	next.updates++
	if from.past == nil {
		return &next, nil
	}
	next.past = from.past.then(dt, r)
	full := next.past.count > longestHistory || next.past.steps > max(2, usualBlock/s.n-1)
	noiseless := r != nil && r.sensor.rows != nil && slices.Contains(r.sensor.rows.Var, 0)
	if !full && !noiseless {
		return &next, nil
	}
	if from.rough && r != nil && !s.spec.AcceptMisfit {
		return nil, fmt.Errorf("%w: the belief has long been too thin and curved for a mixture: add a sensor that confines it, or use particles", ErrDegenerate)
	}
	next.past, next.unsettled, next.rough = nil, false, false
	return &next, nil
}

// linearOver reports whether the step across dt is linear-Gaussian.
func (s *mixtureStore) linearOver(dt float64) (bool, error) {
	if dt == 0 {
		return true, nil
	}
	err := s.chooseMotion(dt)
	return s.motion.dt == dt, err
}

// update sets next.parts to the belief src after the leg, and returns the gain in evidence.
func (s *mixtureStore) update(next *sum, src *state, dt float64, r *reading, linearStep bool) (float64, error) {
	families, err := s.updateParts(src, dt, r)
	if err != nil {
		return 0, err
	}
	misread, curved := families.doubts()
	if misread <= tolerableMisfit && curved > tolerableMisfit {
		next.curved = true
		families, err = s.redrawCurved(next, families, dt, r)
		if err != nil {
			return 0, err
		}
	}
	past := next.past
	if past == nil && (s.static() || misread > tolerableMisfit) {
		past = families.history(next.inherited, dt, r, linearStep)
	}
	if misread > tolerableMisfit {
		next.curved = !linearStep
		logZ, err := s.draw(next, past)
		if err == nil || !s.spec.AcceptMisfit {
			return logZ, err
		}
	}
	logZ, err := s.gather(next, families)
	if err != nil || !s.static() {
		return logZ, err
	}
	next.past = past
	if dueForTest(past.count) {
		return s.test(next, logZ)
	}
	return logZ, nil
}

// A family is what one leg makes of one part.
type family struct {
	before, predicted site.Component // before is empty for a flat belief
	after             site.Mixture   // its mass is the part's share of the evidence
	misread, curved   bool           // the reading, or the step, failed its test
}

type families []family

func (all families) logMass() float64 {
	logs := make([]float64, len(all))
	for k := range all {
		logs[k] = all[k].after.LogMass()
	}
	return vec.LogSumExp(logs)
}

// doubts returns the shares of the new belief whose reading, and whose step, failed the test.
func (all families) doubts() (misread, curved float64) {
	logZ := all.logMass()
	for _, f := range all {
		share := math.Exp(f.after.LogMass() - logZ)
		if math.IsInf(logZ, -1) { // no mass was found at all
			share = 1
		}
		if f.misread {
			misread += share
		}
		if f.curved {
			curved += share
		}
	}
	return misread, curved
}

// history returns the leg, from the families' parts. A linear step is exact, so
// the history then starts after it.
func (all families) history(inherited []float64, dt float64, r *reading, linearStep bool) *history {
	a := &anchor{inherited: inherited}
	for _, f := range all {
		if linearStep {
			a.mixture, dt = append(a.mixture, f.predicted), 0
		} else {
			a.mixture = append(a.mixture, f.before)
		}
	}
	a.mixture.Scale(-a.mixture.LogMass())
	return (&history{anchor: a}).then(dt, r)
}

// updateParts takes each part of src through the leg.
func (s *mixtureStore) updateParts(src *state, dt float64, r *reading) (families, error) {
	parts, err := s.partsOf(src)
	if errors.Is(err, ErrImproper) { // the step may yet forget the flat directions
		parts, err = make(site.Mixture, 1), nil
	}
	if err != nil {
		return nil, err
	}
	all, predicted := make(families, len(parts)), make(site.Mixture, len(parts))
	s.leaders, s.heaviest = s.leaders[:0], math.Inf(-1)
	for k, part := range parts {
		from := src
		if src.sum.parts != nil {
			from = &s.from
			err = s.pack(from, part)
		}
		if err == nil {
			all[k], err = s.updatePart(from, part, dt, r)
		}
		if err != nil {
			return nil, err
		}
		predicted[k] = all[k].predicted
	}
	if r != nil && r.sensor.fitted {
		err = r.coversPrior(predicted.Points())
	}
	return all, err
}

// updatePart takes a part, which from holds packed, through the leg.
func (s *mixtureStore) updatePart(from *state, part site.Component, dt float64, r *reading) (f family, err error) {
	f.before = part
	f.predicted, err = s.predictPart(from, dt)
	if err != nil {
		return f, err
	}
	f.predicted.LogW += part.LogW
	f.after, f.misread, err = s.readPart(f.predicted, r)
	s.heaviest = max(s.heaviest, f.after.LogMass())
	linearised, matters := dt > 0 && s.motion.dt == 0, f.after.LogMass()-s.heaviest > math.Log(tolerableMisfit/mostParts)
	if linearised && matters && err == nil {
		f.curved, err = s.tooCurved(from, part, f.predicted, f.after.Merged())
	}
	return f, err
}

// gather sets next.parts from the families, and returns the log of their mass.
func (s *mixtureStore) gather(next *sum, all families) (logZ float64, err error) {
	logZ = all.logMass()
	switch {
	case math.IsInf(logZ, -1):
		return 0, errImpossible
	case !(math.Abs(logZ) <= math.MaxFloat64):
		return 0, errOverflow
	}
	var parts site.Mixture
	for _, f := range all {
		f.after.Scale(-logZ)
		parts = append(parts, s.reduce(f.after)...)
	}
	next.parts = s.reduce(parts)
	return logZ, nil
}

func (s *mixtureStore) reduce(m site.Mixture) site.Mixture {
	if len(m) < 2 {
		return m
	}
	return s.fit.Reduce(m, mostParts)
}

// predictPart returns the packed Gaussian from, dt later. It leaves that in s.g too.
func (s *mixtureStore) predictPart(from *state, dt float64) (site.Component, error) {
	err := s.move(from.x, dt)
	if err != nil {
		return site.Component{}, err
	}
	logW, err := s.finish(&s.onto)
	if err != nil {
		return site.Component{}, err
	}
	return s.unpack(&s.onto, logW)
}

// readPart returns the part that predictPart has just given, times the reading.
// It reports whether that failed its test.
func (s *mixtureStore) readPart(predicted site.Component, r *reading) (m site.Mixture, failed bool, err error) {
	m = site.Mixture{predicted}
	if r == nil {
		return m, false, nil
	}
	if r.sensor.rows != nil {
		logZ, err := s.gaussianStore.step(&s.onto, &s.onto, 0, r)
		if errors.Is(err, ErrContradiction) {
			return nil, false, nil
		}
		if err == nil {
			m[0], err = s.unpack(&s.onto, predicted.LogW+logZ)
		}
		return m, false, err
	}
	f := &s.fit
	f.point = r.point(f.point, s.n)
	for k, term := range f.sites[r.sensor] {
		if k > 0 && len(m) > 1 {
			logMass := m.LogMass()
			m.Scale(-logMass)
			m = s.reduce(m)
			m.Scale(logMass)
		}
		f.base = term.Bind(f.base[:0], f.point)
		if k == len(s.leaders) {
			s.leaders = append(s.leaders, math.Inf(-1))
		}
		var product site.Mixture
		for _, c := range m {
			var fit site.Fit
			product, fit = f.Split(product, term, f.base, c, s.leaders[k])
			s.leaders[k] = max(s.leaders[k], c.LogW+fit.LogZ)
			share := math.Exp(c.LogW - m.LogMass() + predicted.LogW)
			switch {
			case share*fit.Undefined > mostUndefined:
				return nil, false, errUndefined(fit)
			case fit.Misfit > site.Bad:
				failed = true
			case fit.Status == site.Diverged:
				return nil, false, errNoVariance
			}
		}
		m = product
	}
	return m, failed, nil
}

// tooCurved judges the step that was just linearised about a part, which from holds packed.
func (s *mixtureStore) tooCurved(from *state, part, predicted, posterior site.Component) (bool, error) {
	curvature := 0.0
	for i := 0; i < s.n*s.n; i += s.n + 1 {
		if predicted.Cov[i] > 0 {
			curvature = max(curvature, s.fit.line.Residual[i]/predicted.Cov[i])
		}
	}
	if curvature > mostCurvature || curvature > slightCurvature && s.fit.Skewness(s.fit.curved, part) > mostSkewness {
		return true, nil
	}
	misfit, err := s.stepMisfit(slices.Concat(posterior.Mean, posterior.Cov), from)
	return misfit >= site.Doubtful, err
}

// keep makes dst.sum.parts the belief of dst.
func (s *mixtureStore) keep(dst *state, r *reading) error {
	next := dst.sum
	if r != nil && r.sensor.fitted {
		err := r.covers(next.parts.Points())
		if err != nil {
			return err
		}
	}
	whole := next.parts.Merged()
	if len(next.parts) == 1 {
		next.parts = nil
	}
	return s.pack(dst, whole)
}

// partsOf returns the belief of st as a mixture.
func (s *mixtureStore) partsOf(st *state) (site.Mixture, error) {
	if st.sum.parts != nil {
		return st.sum.parts, nil
	}
	c, err := s.unpack(st, 0)
	if err != nil {
		return nil, err
	}
	return site.Mixture{c}, nil
}

func (s *mixtureStore) unpack(st *state, logW float64) (site.Component, error) {
	s.load(st.x)
	mean, cov, err := s.momentsOf()
	return site.Component{LogW: logW, Mean: slices.Clone(mean), Cov: slices.Clone(cov)}, err
}

func (s *mixtureStore) pack(dst *state, c site.Component) error {
	err := s.rows.Whiten(s.n, dense.Identity(s.n), make([]float64, s.n), c.Cov)
	if err != nil {
		return fmt.Errorf("%w: rounding has spoilt the belief's covariance: use a narrower prior", ErrDegenerate)
	}
	s.g.Reset(s.n)
	s.g.AddRows(&s.rows, nil)
	copy(s.centre, c.Mean)
	_, err = s.finish(dst)
	return err
}

func (s *mixtureStore) encode(w *codec.Writer, st *state) error {
	m := st.sum
	w.Floats(st.x)
	encodeMixture(w, m.parts)
	m.past.encode(w)
	w.Bool(m.unsettled)
	w.Bool(m.rough)
	w.Floats(m.inherited)
	w.Float(m.logZVariance)
	w.Uint64(m.updates)
	return nil
}

func (s *mixtureStore) decode(r *codec.Reader, dst *state) {
	s.gaussianStore.decode(r, dst)
	m := new(sum)
	dst.sum = m
	if r.Version == 1 {
		return
	}
	m.parts, m.past = s.decodeMixture(r), s.decodeHistory(r)
	m.unsettled, m.rough = r.Bool(), r.Bool()
	m.inherited, m.logZVariance, m.updates = s.decodeInherited(r), r.Float(), r.Uint64()
	if m.unsettled && m.past == nil || m.past != nil && m.past.anchor.mixture == nil || !(m.logZVariance >= 0) {
		r.Fail(errHistory)
	}
}
