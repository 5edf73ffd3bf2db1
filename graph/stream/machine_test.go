package stream_test

import (
	"bytes"
	"errors"
	"flag"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/stream"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A machine holds a stream against the plain list of its readings.
type machine struct {
	t        *testing.T
	spec     stream.Spec
	s        *stream.Stream
	readings []stream.Reading
}

// time draws a time from the window's start to a little after its end.
func (m *machine) time(t *rapid.T) float64 {
	grain := 0.25
	if m.spec.Step != nil {
		grain = 1
	}
	return max(0, m.s.Now()+grain*float64(rapid.IntRange(-int(m.spec.Lag/grain), int(3/grain)).Draw(t, "offset")))
}

func (m *machine) fresh(t *rapid.T) stream.Reading {
	r := stream.Reading{Time: m.time(t), Sensor: rapid.SampledFrom(slices.Sorted(maps.Keys(m.spec.Sensors))).Draw(t, "sensor")}
	port := m.spec.Sensors[r.Sensor].Ports()[0]
	for range port.Dim {
		if port.States > 0 {
			r.Value = append(r.Value, float64(rapid.IntRange(0, port.States-1).Draw(t, "state")))
		} else {
			r.Value = append(r.Value, float64(rapid.IntRange(-20, 20).Draw(t, "value"))/10)
		}
	}
	taken := slices.ContainsFunc(m.readings, func(old stream.Reading) bool { return old.Time == r.Time && old.Sensor == r.Sensor })
	if taken || r.Time == 0 || rapid.Bool().Draw(t, "named") {
		r.ID = strconv.Itoa(len(m.readings))
	}
	return r
}

func (m *machine) add(t *rapid.T) {
	r := m.fresh(t)
	before, _, flat := m.s.LogEvidence()
	score, err := m.s.Score(r)
	add(m.t, m.s, r)
	m.readings = append(m.readings, r)
	if flat == nil && (err != nil || !near([]float64{score}, []float64{evidence(m.s) - before}, 1e-10)) {
		t.Fatalf("the score was %v, %v, but the evidence grew by %v", score, err, evidence(m.s)-before)
	}
}

// redeliver sends a reading again, perhaps altered. Either way nothing may change.
func (m *machine) redeliver(t *rapid.T) {
	if len(m.readings) == 0 {
		t.Skip()
	}
	r := m.readings[len(m.readings)-1-rapid.IntRange(0, len(m.readings)-1).Draw(t, "age")]
	var want error
	if rapid.Bool().Draw(t, "altered") {
		r.Value, want = slices.Clone(r.Value), stream.ErrConflict
		r.Value[0] = math.Mod(r.Value[0]+1, 2)
	}
	if r.Time < m.s.Now()-m.spec.Lag {
		want = stream.ErrTooLate
	}
	before := must(m.s.MarshalBinary())
	if err := m.s.Add(r); !errors.Is(err, want) || !bytes.Equal(before, must(m.s.MarshalBinary())) {
		t.Fatalf("got %v, want %v and no change", err, want)
	}
}

func (m *machine) restart(t *rapid.T) {
	saved := must(m.s.MarshalBinary())
	if m.s = start(m.spec); m.s.UnmarshalBinary(saved) != nil || !bytes.Equal(saved, must(m.s.MarshalBinary())) {
		t.Fatal("the state did not survive")
	}
}

func (m *machine) equalsBatch(t *rapid.T) {
	when := m.time(t)
	got, err := m.s.At(when)
	want, logZ, wantErr := batch(m.t, m.spec, m.readings, when)
	if errors.Is(err, stream.ErrImproper) && errors.Is(wantErr, graph.ErrImproper) {
		return
	}
	if err != nil || wantErr != nil {
		t.Fatalf("got %v, want %v", err, wantErr)
	}
	if !near(numbers(got), numbers(want), 1e-9) || !near([]float64{evidence(m.s)}, []float64{logZ}, 1e-9) {
		t.Fatalf("at %v: got %v and %v, want %v and %v", when, numbers(got), evidence(m.s), numbers(want), logZ)
	}
	if now := numbers(must(m.s.Belief())); !near(must(m.s.Marginal(nil)), now, 1e-12) {
		t.Fatalf("the marginal is not %v", now)
	}
}

func TestAnyInterleavingEqualsTheBatchRun(t *testing.T) {
	for name, spec := range map[string]func(float64) stream.Spec{
		"tracker": tracker, "spring": spring, "seasons": seasons, "level": level, "weather": weather, "telegraph": telegraph, "coin": coin,
	} {
		t.Run(name, func(outer *testing.T) {
			rapid.Check(outer, func(t *rapid.T) {
				m := &machine{t: outer, spec: spec(rapid.SampledFrom([]float64{4, 0, 1, 50}).Draw(t, "lag"))}
				m.s = start(m.spec)
				t.Repeat(map[string]func(*rapid.T){"add": m.add, "add more": m.add, "redeliver": m.redeliver, "restart": m.restart, "": m.equalsBatch})
			})
		})
	}
}

// The errors of a particle stream, in units of those it reports, must look standard.
func TestParticlesAgreeWithinTheirErrors(t *testing.T) {
	var means, evidences []float64
	rapid.Check(t, func(rt *rapid.T) {
		m := &machine{t: t, spec: using(graph.Particles, level(4))}
		m.spec.Seed, m.spec.Particles = uint64(len(means)), 2048
		m.s = start(m.spec)
		m.add(rt)
		rt.Repeat(map[string]func(*rapid.T){"add": m.add, "add more": m.add, "redeliver": m.redeliver, "restart": m.restart})
		when := m.time(rt)
		got := must(m.s.At(when)).(*belief.Sample)
		want, wantZ, err := batch(t, m.spec, m.readings, when)
		logZ, se, _ := m.s.LogEvidence()
		means = append(means, (numbers(got)[0]-numbers(must(want, err))[0])/got.MeanSE()[0])
		evidences = append(evidences, (logZ-wantZ)/se)
	})
	for name, z := range map[string][]float64{"mean": means, "evidence": evidences} {
		var squares float64
		for _, x := range z {
			squares += x * x
		}
		rms := math.Sqrt(squares / float64(len(z)))
		if t.Logf("%s: %.2f over %d runs", name, rms, len(z)); !(rms > 0.6 && rms < 1.4) {
			t.Errorf("%s: the errors are %.2f times those reported", name, rms)
		}
	}
}
