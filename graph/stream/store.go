package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/codec"
)

// A state is a belief, in whichever fields its store uses.
type state struct {
	x         []float64
	conjugate belief.Belief
	cloud     *cloud
	sum       *sum
	variants  []variant
}

// detached returns a copy of s that a later step may overwrite.
func (s *state) detached() state {
	c := *s
	c.x = slices.Clone(s.x)
	if s.cloud != nil {
		c.cloud = new(*s.cloud)
	}
	return c
}

// A store is the arithmetic of one representation, with its working memory. It
// remembers nothing about a stream, and changes no state but dst.
type store interface {
	// begin sets dst to the prior, and returns the log of its integral.
	begin(dst *state) (logZ float64, err error)
	// step sets dst to src, moved through dt unless that is 0, times the reading
	// unless that is nil. It returns the log of the factor by which the integral grew.
	step(dst, src *state, dt float64, r *reading) (logZ float64, err error)
	// proper reports whether s has a finite integral.
	proper(s *state) bool
	// marginal appends what [Stream.Marginal] does.
	marginal(dst []float64, s *state) ([]float64, error)
	// smooth returns the belief about the first state of a path, given all its
	// readings. One step leads from each entry to the next.
	smooth(path []entry) (belief.Belief, error)

	encode(w *codec.Writer, s *state) error
	decode(r *codec.Reader, dst *state)
}

// A worker tries out changes to a stream, so that one that fails leaves no trace.
type worker struct {
	*Model
	store
	incoming reading
	trial    []entry
	spare    [2]state
}

func (m *Model) worker() *worker { return m.workers.Get().(*worker) }

func (w *worker) release() { w.workers.Put(w) }

// replay fills w.trial with what the window's entries from i on would be, if
// w.incoming were put there. With everyStep, it adds an entry for each later
// step that has no reading.
func (w *worker) replay(from *window, i int, everyStep bool) error {
	w.trial = w.trial[:0]
	err := w.extend(from.at(i-1), &w.incoming)
	for err == nil && i < from.len {
		last, next := &w.trial[len(w.trial)-1], &from.at(i).reading
		if everyStep && w.spec.Step != nil && next.time > last.time+1 {
			if err = w.checkHeld(len(w.trial)); err == nil {
				err = w.extend(last, &reading{time: last.time + 1})
			}
			continue
		}
		if err = w.extend(last, next); err != nil {
			return fmt.Errorf("with the reading at time %v: %w", next.time, err)
		}
		i++
	}
	return err
}

// extend appends to the trial the entry that r makes of prev.
func (w *worker) extend(prev *entry, r *reading) error {
	w.trial = slices.Grow(w.trial, 1)[:len(w.trial)+1]
	e, src, dt := &w.trial[len(w.trial)-1], &prev.state, r.time-prev.time
	e.reading, e.logZ = *r, 0
	if w.static() {
		dt = 0
	} else if w.spec.Step != nil && dt > 1 {
		if most := min(maxGap, maxFloats/w.floats); dt > float64(most) {
			return fmt.Errorf("%w: a gap of %v steps: the most is %d", ErrTooLarge, dt, most)
		}
		for k := 0; dt > 1; k, dt = 1-k, dt-1 {
			logZ, err := w.step(&w.spare[k], src, 1, nil)
			if err != nil {
				return err
			}
			src, e.logZ = &w.spare[k], e.logZ+logZ
		}
	}
	if r = &e.reading; r.sensor == nil {
		r = nil
	}
	logZ, err := w.step(&e.state, src, dt, r)
	if e.logZ += logZ; err == nil && !(math.Abs(e.logZ) <= math.MaxFloat64) {
		return errOverflow
	}
	return err
}

var errOverflow = errors.New("the belief or the evidence overflows")

const (
	maxGap    = 1 << 20 // steps between two readings
	maxHeld   = 1 << 20 // entries in a window
	maxFloats = 1 << 28 // in the states of a window or of a gap
)

// checkHeld refuses to keep one more than n states.
func (m *Model) checkHeld(n int) error {
	if n >= maxHeld || n*m.floats > maxFloats {
		return fmt.Errorf("%w: the window is full at %d beliefs: shorten the lag, or let time advance", ErrTooLarge, n)
	}
	return nil
}

// appendSummary appends what [Stream.Marginal] does, for a state with so many states.
func appendSummary(dst []float64, b belief.Belief, states int) ([]float64, error) {
	if states == 0 {
		return appendMoments(dst, b)
	}
	sample, ok := b.(*belief.Sample)
	if !ok {
		return append(dst, b.(*belief.Categorical).Probs()...), nil
	}
	probs := make([]float64, states)
	for i, w := range sample.Weights() {
		probs[int(sample.Points()[0][i])] += w
	}
	return append(dst, probs...), nil
}

// appendMoments appends b's mean, and its covariance by rows.
func appendMoments(dst []float64, b belief.Belief) ([]float64, error) {
	mean, cov, err := belief.Moments(b)
	if err != nil {
		return dst, err
	}
	dst = append(dst, mean...)
	for i := range mean {
		for j := range mean {
			dst = append(dst, cov.At(i, j))
		}
	}
	return dst, nil
}
