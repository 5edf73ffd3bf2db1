package stream_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/stream"
	"github.com/loupe/loupe/internal/codec"
)

var create = flag.Bool("create", false, "write the files of testdata that are missing")

type savedCase struct {
	spec   stream.Spec
	sensor string
}

func savedCases() map[string]savedCase {
	particles := using(graph.Particles, level(2))
	particles.Particles = 256
	still := level(2)
	still.Step, still.Sensors["y"] = nil, factor.StudentT(expr.Const(4), scalar, expr.Const(0.3))
	learned := level(2)
	learned.Particles, learned.Sensors["y"] = 256, biased(0.01)
	return map[string]savedCase{
		"mixture": {still, "y"}, "fitted": {learned, "y"},
		"gaussian": {tracker(2), "wheel"}, "discrete": {weather(2), "wet"}, "conjugate": {coin(2), "wet"},
		"particles": {particles, "y"}, "closure": {pendulum(graph.EP), "angle"},
	}
}

func (c savedCase) feed(t *testing.T, s *stream.Stream, times ...float64) *stream.Stream {
	for _, time := range times {
		add(t, s, stream.Reading{Time: time, Sensor: c.sensor, Value: []float64{math.Mod(time, 2)}})
	}
	return s
}

func TestAResumedStreamGoesOnBitForBit(t *testing.T) {
	for name, c := range savedCases() {
		s, path := c.feed(t, start(c.spec), 1, 2, 3, 4, 6), filepath.Join(t.TempDir(), name)
		viaJSON := start(c.spec)
		if err := errors.Join(s.Save(path), json.Unmarshal(must(json.Marshal(s)), viaJSON)); err != nil {
			t.Fatal(err)
		}
		want := must(c.feed(t, s, 5, 7, 8, 9).MarshalBinary())
		for _, resumed := range []*stream.Stream{must(must(stream.Compile(c.spec)).Load(path)), viaJSON} {
			if !bytes.Equal(must(c.feed(t, resumed, 6, 5, 7, 8, 9).MarshalBinary()), want) {
				t.Errorf("%s: the resumed stream differs", name)
			}
		}
	}
}

// These files are never rewritten: every later build must open them.
func TestEveryVersionOpensAndResumes(t *testing.T) {
	for name, c := range savedCases() {
		for _, version := range []string{"-v1", "-v2"} {
			fresh, path := c.feed(t, start(c.spec), 1, 2, 3, 4), filepath.Join("testdata", name+version+".stream")
			if _, err := os.Stat(path); err != nil && *create {
				t.Log("created", path, fresh.Save(path))
			}
			s, err := must(stream.Compile(c.spec)).Load(path)
			if err != nil {
				t.Fatal(err)
			}
			tol := map[string]float64{"particles": 0.2, "fitted": 0.2, "closure": 1e-3}[name] + 1e-12 // approximations may improve
			if name == "mixture" {
				tol = 0.05 // version 1 kept one Gaussian
			}
			for _, next := range []float64{5, 6} {
				if !near(append(must(s.Marginal(nil)), evidence(s), s.Now()), append(must(fresh.Marginal(nil)), evidence(fresh), next-1), tol) {
					t.Errorf("%s holds %v, want %v", path, must(s.Marginal(nil)), must(fresh.Marginal(nil)))
				}
				c.feed(t, s, next)
				c.feed(t, fresh, next)
			}
		}
	}
}

func TestAnotherModelIsRefused(t *testing.T) {
	closure := func(k float64) factor.Factor {
		return factor.Custom(func(x []float64) float64 { return -k * math.Abs(x[0]-x[1]) }, factor.Real("y", 1), factor.Real("x", 1))
	}
	spec := func() stream.Spec {
		s := level(2)
		s.Sensors["y"] = closure(1)
		return s
	}
	saved := must(start(spec()).MarshalBinary())
	if err := start(spec()).UnmarshalBinary(saved); err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]func(*stream.Spec){
		"prior":     func(s *stream.Spec) { s.Prior = belief.MeanVar(1e-30, 2) },
		"step":      func(s *stream.Spec) { s.Step = factor.Normal(expr.Mul(expr.Const(0.9), scalar), expr.Const(0.5000001)) },
		"no step":   func(s *stream.Spec) { s.Step, s.Method = nil, graph.Particles },
		"closure":   func(s *stream.Spec) { s.Sensors["y"] = closure(1.000001) },
		"renamed":   func(s *stream.Spec) { s.Sensors = sensors{"z": closure(1)} },
		"added":     func(s *stream.Spec) { s.Sensors["z"] = closure(1) },
		"lag":       func(s *stream.Spec) { s.Lag = 3 },
		"method":    func(s *stream.Spec) { s.Method = graph.EP },
		"particles": func(s *stream.Spec) { s.Particles = 4000 },
	} {
		other := spec()
		change(&other)
		if err := start(other).UnmarshalBinary(saved); !errors.Is(err, stream.ErrOtherModel) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDamagedDataIsRefused(t *testing.T) {
	c := savedCases()["gaussian"]
	s := c.feed(t, start(c.spec), 1, 2, 3, 4)
	saved := must(s.MarshalBinary())
	for i := range saved {
		flipped := slices.Clone(saved)
		flipped[i] ^= 0x10
		for _, data := range [][]byte{saved[:i], flipped} {
			if err := s.UnmarshalBinary(data); !errors.Is(err, stream.ErrCorrupt) {
				t.Fatalf("byte %d: got %v", i, err)
			}
		}
	}
	for version, want := range map[int]error{1: stream.ErrCorrupt, 2: stream.ErrCorrupt, 3: stream.ErrVersion} {
		if err := s.UnmarshalBinary(codec.NewWriter("stream", version).Finish()); !errors.Is(err, want) {
			t.Errorf("an empty version %d: got %v, want %v", version, err, want)
		}
	}
	if !bytes.Equal(must(s.MarshalBinary()), saved) {
		t.Error("the stream changed")
	}
}

// One range leaves a ring, which no few Gaussians fit. So the state keeps the reading itself.
func TestARingResumesBitForBit(t *testing.T) {
	beacon := expr.Arg(1, 2)
	distance := expr.Apply(func(dst, x []float64) { dst[0] = math.Hypot(x[0]-x[2], x[1]-x[3]) }, 1, expr.Arg(0, 2), beacon)
	spec := stream.Spec{
		Prior:   must(belief.NewGaussian([]float64{0, 0}, diag(25, 25))),
		Sensors: sensors{"": factor.Normal(distance, expr.Const(0.05*0.05))},
	}
	s, resumed := start(spec), start(spec)
	add(t, s, at(0, 5, -4, 0))
	if err := resumed.UnmarshalBinary(must(s.MarshalBinary())); err != nil {
		t.Fatal(err)
	}
	add(t, s, at(0, 5, 4, 0))
	add(t, resumed, at(0, 5, 4, 0))
	if !bytes.Equal(must(s.MarshalBinary()), must(resumed.MarshalBinary())) {
		t.Error("the resumed stream differs")
	}
	// The rings cross at (0, ±3), and the prior favours neither.
	if got := must(resumed.Marginal(nil)); math.Abs(got[1]) > 0.3 || math.Abs(got[5]/9-1) > 0.05 {
		t.Errorf("got %v, want the second coordinate at 0 with the variance 9", got)
	}
}
