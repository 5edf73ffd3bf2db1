package main

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/stream"
)

// The state is east and north (m), their velocities (m/s), and the rate of turn (rad/s).
const dim = 5

const (
	lag      = 5.0  // seconds by which a fix may be late
	silence  = 30.0 // seconds after which a track is forgotten
	fixScale = 3.0  // metres
	pushing  = 0.3  // the variance that each velocity gains in a second
	steering = 1e-3 // the same for the rate of turn
)

// turn moves a vehicle along a circle for dt seconds.
func turn(dst, x []float64, dt float64) {
	half := x[4] * dt / 2
	sin, cos := math.Sincos(half)
	chord := dt // its length, for each unit of speed
	if half != 0 {
		chord *= sin / half
	}
	east, north := cos*x[2]-sin*x[3], sin*x[2]+cos*x[3] // the velocity half way
	dst[0], dst[1] = x[0]+chord*east, x[1]+chord*north
	dst[2], dst[3], dst[4] = cos*east-sin*north, sin*east+cos*north, x[4]
}

// drive is a turn, and random acceleration, across any length of time.
func drive() factor.Process {
	x, dt := expr.Arg(0, dim), expr.Arg(1, 1)
	term := func(coefficient, power float64) expr.Expr {
		return expr.Mul(expr.Const(coefficient), expr.Pow(dt, expr.Const(power)))
	}
	p, c, v, o := term(pushing/3, 3), term(pushing/2, 2), term(pushing, 1), expr.Const(0)
	return factor.Timed(factor.NormalCov(
		expr.Apply(func(dst, x []float64) { turn(dst, x, x[dim]) }, dim, x, dt),
		expr.Stack(
			p, o, c, o, o,
			o, p, o, c, o,
			c, o, v, o, o,
			o, c, o, v, o,
			o, o, o, o, term(steering, 1))))
}

// A track is the belief about one vehicle.
type track struct{ Stream *stream.Stream }

// add absorbs a fix. A track starts afresh when it has been silent for long enough
// to have turned any way at all.
func (t *track) add(model *stream.Model, r stream.Reading) (err error) {
	s := t.Stream
	if s == nil || r.Time > s.Now()+silence {
		s, err = model.Start(r.Time)
	}
	if err == nil {
		err = s.Add(r)
	}
	if err == nil {
		t.Stream = s
	}
	return err
}

func newModel() (*stream.Model, error) {
	prior, err := belief.NewGaussian(make([]float64, dim), mat.NewDiagDense(dim, []float64{1e8, 1e8, 400, 400, 0.01}))
	if err != nil {
		return nil, err
	}
	x := expr.Arg(0, dim)
	position := expr.Stack(expr.Index(x, 0), expr.Index(x, 1))
	return stream.Compile(stream.Spec{
		Prior:   prior,
		Process: drive(),
		// Student's tails let a wild fix pass without dragging the track after it.
		Sensors: map[string]factor.Factor{"fix": factor.StudentT(expr.Const(4), position, expr.Const(fixScale))},
		Lag:     lag,
	})
}
