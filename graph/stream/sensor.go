package stream

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// A sensor is a factor on the state, whose other ports a reading fills.
type sensor struct {
	name    string
	index   int  // among the model's sensors
	fitted  bool // it is a fit, or a variant of one
	factor  factor.Factor
	density factor.Density
	port    int           // the state's
	at      int           // the state's first coordinate among the factor's
	values  []factor.Port // the port of each of a reading's values

	form *belief.Form   // if the factor is linear
	rows *sqrtinfo.Rows // the form, whitened
}

func newSensor(name string, f factor.Factor, state factor.Port) (*sensor, error) {
	if err := factor.Check(f); err != nil {
		return nil, err
	}
	s, ports := &sensor{name: name, factor: f}, f.Ports()
	_, s.fitted = f.(factor.Estimated)
	if len(ports) > 1 && factor.DataPort(f) != 1 {
		s.port, s.at = 1, ports[0].Dim
	}
	if !fits(ports[s.port], state) {
		return nil, fmt.Errorf("its port %d is %s, but the state is %s", s.port, describe(ports[s.port]), describe(state))
	}
	for i, p := range ports {
		if i != s.port {
			s.values = append(s.values, slices.Repeat([]factor.Port{p}, p.Dim)...)
		}
	}
	var ok bool
	if s.density, ok = factor.DensityOf(f); !ok {
		return nil, fmt.Errorf("%w: it has no density, so its output cannot be observed: add noise, or fit a ratio to it", ErrUnsupported)
	}
	if l, ok := f.(factor.Linear); ok {
		s.form, s.rows = l.Form(), new(sqrtinfo.Rows)
		return s, s.rows.Whiten(s.form.Dim, s.form.A, s.form.B, s.form.Cov)
	}
	return s, nil
}

// check returns what is wrong with a reading's values.
func (s *sensor) check(values []float64) error {
	if len(values) != len(s.values) {
		return fmt.Errorf("it has %d values, but its sensor takes %d", len(values), len(s.values))
	}
	for i, v := range values {
		switch p := &s.values[i]; {
		case v-v != 0:
			return fmt.Errorf("value %d is %v: want a finite number; a missing reading is simply not added", i, v)
		case p.States > 0 && (v != math.Floor(v) || v < 0 || v >= float64(p.States)):
			return fmt.Errorf("value %d is %v: want the index of a state, 0 to %d", i, v, p.States-1)
		case p.Integer && v != math.Floor(v):
			return fmt.Errorf("value %d is %v: want a whole number", i, v)
		}
	}
	return nil
}

// A probe lays points of the state beside a reading's values, as a sensor's ports want them.
type probe struct {
	known smc.Scratch
	block [][]float64
}

// at returns the block for the points x. It is valid until the next call.
func (p *probe) at(r *reading, x [][]float64) [][]float64 {
	known := p.known.Block(len(r.values), len(x[0]))
	for i, v := range r.values {
		vec.Fill(known[i], v)
	}
	p.block = append(append(append(p.block[:0], known[:r.sensor.at]...), x...), known[r.sensor.at:]...)
	return p.block
}

// errNoSense reports a log-density or a draw that is not a number.
func errNoSense(what string, value float64, state []float64) error {
	return fmt.Errorf("%s is %v where the state is %v: an argument, such as a variance, has left its range", what, value, state)
}

var errImpossible = fmt.Errorf("%w: the model gives it no probability", ErrContradiction)

// covers asks a fitted sensor about the states that the reading has left.
func (r *reading) covers(x [][]float64, logW []float64) error {
	if fitted, ok := r.sensor.factor.(factor.Estimated); ok {
		return fitted.Covers(new(probe).at(r, x), logW)
	}
	return nil
}

// coversPrior asks it about the states before the reading.
func (r *reading) coversPrior(x [][]float64, logW []float64) error {
	if fitted, ok := r.sensor.factor.(factor.Ranged); ok {
		return fitted.CoversPrior(new(probe).at(r, x), logW)
	}
	return nil
}

// point returns the coordinates of all the sensor's ports, in buf, with zeros for the state's n.
func (r *reading) point(buf []float64, n int) []float64 {
	at := r.sensor.at
	buf = dense.Zeros(buf, n+len(r.values))
	copy(buf, r.values[:at])
	copy(buf[at+n:], r.values[at:])
	return buf
}
