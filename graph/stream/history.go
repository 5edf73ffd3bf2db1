package stream

import (
	"errors"
	"math"
	"slices"

	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/codec"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/internal/sqrtinfo"
)

// A history is an earlier belief and all that has happened since. Between them
// they give the true density of the present state, which an approximation can be
// tested against or drawn from afresh. A history never changes once its step is over.
type history struct {
	anchor       *anchor
	last         *leg
	count, steps int     // of its legs, and of those that move the state
	logZ         float64 // what the stream has added to the evidence since the anchor
}

// A leg is a step, unless dt is 0, and then a reading, unless its sensor is nil.
type leg struct {
	before *leg
	dt     float64
	reading
}

// An anchor is the belief with which a history starts: a mixture, or weighted
// particles, or with neither the model's prior.
type anchor struct {
	mixture site.Mixture
	x, logW []float64
	// inherited is the Monte Carlo error of each coordinate, as a share of its variance. It may be nil.
	inherited []float64
}

func (a *anchor) isPrior() bool { return a.mixture == nil && a.x == nil }

// then returns h with one more leg. r may be nil.
func (h *history) then(dt float64, r *reading) *history {
	next := *h
	next.last = &leg{before: h.last, dt: dt}
	if r != nil {
		next.last.sensor, next.last.values = r.sensor, slices.Clone(r.values)
	}
	next.count++
	if dt > 0 {
		next.steps++
	}
	return &next
}

// along returns h with the legs that lead from the first entry of a path to its last.
func (h *history) along(path []entry) *history {
	for k := 1; k < len(path); k++ {
		h = h.then(path[k].time-path[k-1].time, &path[k].reading)
	}
	return h
}

// legs lists the legs from the first on.
func (h *history) legs() []*leg {
	legs := make([]*leg, h.count)
	for k, l := h.count-1, h.last; l != nil; k, l = k-1, l.before {
		legs[k] = l
	}
	return legs
}

// encode writes h, which may be nil.
func (h *history) encode(w *codec.Writer) {
	w.Bool(h != nil)
	if h == nil {
		return
	}
	encodeMixture(w, h.anchor.mixture)
	w.Floats(h.anchor.x)
	w.Floats(h.anchor.logW)
	w.Floats(h.anchor.inherited)
	w.Float(h.logZ)
	w.Int(h.count)
	for _, l := range h.legs() {
		w.Float(l.dt)
		w.Bool(l.sensor != nil)
		if l.sensor != nil {
			w.Text(l.sensor.name)
			w.Floats(l.values)
		}
	}
}

var errHistory = errors.New("its history is not the model's")

func (m *Model) decodeHistory(r *codec.Reader) *history {
	if !r.Bool() {
		return nil
	}
	a := &anchor{mixture: m.decodeMixture(r)}
	x, logW := r.Floats(), r.Floats()
	if len(x) > 0 {
		a.x, a.logW = x, logW
	}
	a.inherited = m.decodeInherited(r)
	h := &history{anchor: a, logZ: r.Float()}
	weighed := len(logW) == 0 || sqrtinfo.Finite([]float64{smc.Normalise(slices.Clone(logW), logW)})
	if len(x) != len(logW)*m.state.Dim || !sqrtinfo.Finite(x) || !weighed || math.IsNaN(h.logZ) {
		r.Fail(errHistory)
	}
	for n := r.Len(1); n > 0 && r.Err() == nil; n-- {
		dt := r.Float()
		if !(dt == 0 || dt > 0 && !m.static()) {
			r.Fail(errHistory)
		}
		h = h.then(dt, m.decodeReading(r))
	}
	return h
}

func (m *Model) decodeReading(r *codec.Reader) *reading {
	if !r.Bool() {
		return nil
	}
	sensor, err := m.sensor(r.Text())
	values := r.Floats()
	if err == nil {
		err = sensor.check(values)
	}
	r.Fail(err)
	return &reading{sensor: sensor, values: values}
}

func (m *Model) decodeInherited(r *codec.Reader) []float64 {
	shares := r.Floats()
	if len(shares) == 0 {
		return nil
	}
	if len(shares) != m.state.Dim || !sqrtinfo.Finite(shares) || slices.Min(shares) < 0 {
		r.Fail(errHistory)
	}
	return shares
}

func encodeMixture(w *codec.Writer, m site.Mixture) {
	w.Int(len(m))
	for _, c := range m {
		w.Floats(slices.Concat([]float64{c.LogW}, c.Mean, c.Cov))
	}
}

func (m *Model) decodeMixture(r *codec.Reader) (parts site.Mixture) {
	n := m.state.Dim
	for left := r.Len(1); left > 0; left-- {
		x := r.Floats()
		if len(x) != 1+n+n*n || !sqrtinfo.Finite(x) {
			r.Fail(errors.New("its mixture is not of the model's size"))
			return nil
		}
		parts = append(parts, site.Component{LogW: x[0], Mean: x[1 : 1+n], Cov: x[1+n:]})
	}
	return parts
}
