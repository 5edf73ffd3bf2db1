package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
)

// A Reading is what one sensor said at one time.
type Reading struct {
	Time float64
	// Sensor is a name in [Spec.Sensors]. It may be empty if there is only one.
	Sensor string
	// Value holds the coordinates of the sensor's ports, in order, but for the
	// state's. A discrete value is the index of its state.
	Value []float64
	// ID, if not empty, is the reading's identity within its stream. Otherwise
	// its time and sensor are. Give one if a sensor can speak twice at one time.
	// With no ID and a Time of 0 it has no identity, and is never taken for a repeat.
	ID string
}

// A Stream is the belief about one state, kept up to date as readings arrive.
// A method that fails leaves it exactly as it was. It is not safe for concurrent
// use, but different streams of one model are independent.
type Stream struct {
	model *Model
	window
}

var errNoModel = errors.New("the stream has no model: get one from Model.Start or Model.Load")

// Start returns a stream whose state has the prior at time t.
func (m *Model) Start(t float64) (*Stream, error) {
	if err := m.checkTime(t); err != nil {
		return nil, fmt.Errorf("start at time %v: %w", t, err)
	}
	w := m.worker()
	defer w.release()
	base := entry{time: t}
	var err error
	if base.logZ, err = w.begin(&base.state); err != nil {
		return nil, fmt.Errorf("the prior: %w", err)
	}
	return &Stream{m, window{ring: []entry{base}, len: 1}}, nil
}

func (m *Model) checkTime(t float64) error {
	switch {
	case m == nil || m.newStore == nil:
		return errNoModel
	case !(math.Abs(t) <= math.MaxFloat64/2):
		return errors.New("the time is not finite")
	case m.spec.Step != nil && (t != math.Floor(t) || math.Abs(t) >= 1<<53):
		return errors.New("a model with a Step takes whole times, below 2⁵³: for others, give it a Process")
	}
	return nil
}

// Now returns the time of the newest reading, or else of the start.
func (s *Stream) Now() float64 {
	if s.model == nil {
		return 0
	}
	return s.newest().time
}

// checkTime refuses a time that is not in the window or after it.
func (s *Stream) checkTime(t float64) error {
	if err := s.model.checkTime(t); err != nil {
		return err
	}
	if from := max(s.at(0).time, s.Now()-s.model.spec.Lag); t < from {
		return fmt.Errorf("%w: the window starts at time %v, with a lag of %v", ErrTooLate, from, s.model.spec.Lag)
	}
	return nil
}

// Add absorbs a reading in its place in time, and copies its
// values. One that the window already holds counts once, and is no error. One
// from before the window is [ErrTooLate], whether it is new or not.
func (s *Stream) Add(r Reading) error {
	if s.model == nil {
		return errNoModel
	}
	w := s.model.worker()
	defer w.release()
	i, err := s.try(w, &r)
	if err != nil || i == repeated {
		return err
	}
	s.insert(i, &w.incoming)
	for k := range w.trial {
		e, tried := s.at(i+k), &w.trial[k]
		e.state, tried.state, e.logZ = tried.state, e.state, tried.logZ
	}
	if s.model.timeless(&r) {
		s.foldFirst()
	}
	s.fold(s.Now() - s.model.spec.Lag)
	return nil
}

// Score returns the log-density of a reading given all those added so far,
// without adding it. That is what [Stream.Add] would add to the log evidence: so
// it is 0 for a repeat. It is −∞ for an impossible reading, and [ErrImproper]
// while the belief is.
func (s *Stream) Score(r Reading) (float64, error) {
	if s.model == nil {
		return 0, errNoModel
	}
	w := s.model.worker()
	defer w.release()
	i, err := s.try(w, &r)
	switch {
	case errors.Is(err, ErrContradiction):
		return math.Inf(-1), nil
	case err != nil || i == repeated:
		return 0, err
	case !w.proper(&s.newest().state):
		return 0, errFlat
	}
	with := window{ring: w.trial, len: len(w.trial)}
	return with.logZ(0) - s.logZ(i), nil
}

var errFlat = fmt.Errorf("%w: the readings do not yet confine the state: add more, or use a proper prior", ErrImproper)

const repeated = -1

// try replays the window with r in it, and returns r's position, or repeated.
func (s *Stream) try(w *worker, r *Reading) (i int, err error) {
	if i, err = s.place(&w.incoming, r); err == nil && i != repeated {
		err = w.replay(&s.window, i, false)
	}
	if err != nil {
		name := fmt.Sprintf("reading at time %v", r.Time)
		if r.Sensor != "" {
			name = fmt.Sprintf("%q %s", r.Sensor, name)
		}
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return i, nil
}

// timeless reports whether r is a reading of a static state that has no identity.
func (m *Model) timeless(r *Reading) bool { return m.static() && r.Time == 0 && r.ID == "" }

// place checks r, sets dst to it, and returns its position, or repeated.
func (s *Stream) place(dst *reading, r *Reading) (int, error) {
	sensor, err := s.model.sensor(r.Sensor)
	if err != nil {
		return 0, err
	}
	if err := sensor.check(r.Value); err != nil {
		return 0, err
	}
	if s.model.timeless(r) { // it goes straight after the base, into which Add folds it
		*dst = reading{s.at(0).time, sensor, "", r.Value}
		return 1, nil
	}
	if err := s.checkTime(r.Time); err != nil {
		return 0, err
	}
	*dst = reading{r.Time, sensor, r.ID, r.Value}
	switch held := s.find(dst); {
	case held == nil && s.len > 1 && s.at(1).time < r.Time-s.model.spec.Lag: // it makes room for itself
		return s.len, nil
	case held == nil:
		return s.after(r.Time), s.model.checkHeld(s.len)
	case r.Time == 0 && r.ID == "":
		return 0, fmt.Errorf("%w: the sensor already read %v with no Time and no ID: give each reading one", ErrConflict, held.values)
	case held.time == r.Time && held.sensor == sensor && slices.Equal(held.values, r.Value):
		return repeated, nil
	case r.ID == "":
		return 0, fmt.Errorf("%w: the sensor already read %v then: if both are real, give them IDs", ErrConflict, held.values)
	default:
		return 0, fmt.Errorf("%w: the ID %q is that of %v at time %v", ErrConflict, r.ID, held.values, held.time)
	}
}

// Belief returns the belief about the state at [Stream.Now]: a Gaussian, a
// Categorical, a Sample, or one of the prior's conjugate family.
func (s *Stream) Belief() (belief.Belief, error) { return s.At(s.Now()) }

// At returns the belief about the state at time t, given every reading so far.
// Inside the window that is a smoothed belief, also between two readings. After
// it, it is a prediction.
func (s *Stream) At(t float64) (b belief.Belief, err error) {
	if err = s.checkTime(t); err == nil {
		w := s.model.worker()
		defer w.release()
		if s.model.static() {
			t = s.Now()
		}
		w.incoming = reading{time: t}
		if err = w.replay(&s.window, s.after(t), true); err == nil {
			b, err = w.smooth(w.trial)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("belief at time %v: %w", t, err)
	}
	return b, nil
}

// Marginal appends the numbers that summarise [Stream.Belief] to dst: the mean
// and then the covariance by rows, or for a discrete state its probabilities.
// For Gaussian and discrete states it allocates nothing.
func (s *Stream) Marginal(dst []float64) ([]float64, error) {
	if s.model == nil {
		return dst, errNoModel
	}
	w := s.model.worker()
	defer w.release()
	return w.marginal(dst, &s.newest().state)
}

// LogEvidence returns the log-density of all the readings so far, and its
// standard error, from draws and from fitted sensors. Under a flat prior or a
// paired ratio it has an arbitrary constant.
func (s *Stream) LogEvidence() (logZ, se float64, err error) {
	if s.model == nil {
		return 0, 0, errNoModel
	}
	w, now := s.model.worker(), &s.newest().state
	defer w.release()
	if !w.proper(now) {
		return 0, 0, errFlat
	}
	return s.logZ(0), now.evidenceError(), nil
}
