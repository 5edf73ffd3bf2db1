package stream

import (
	"fmt"
	"hash/crc32"
	"math"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

// A mark identifies one part of a model by numbers that state its mathematics: a
// form, a table, or values at fixed points. Their last bits differ between
// processors, so only their signs are hashed. Their sizes go into a sum that is
// compared with a tolerance. Marks are part of the saved format.
type mark struct {
	part  string
	shape uint32  // of the ports, and of which numbers are positive, negative, zero or not finite
	size  float64 // Σ wᵢ·log |xᵢ|, for fixed weights wᵢ between 1 and 2
	count int
}

func (m mark) matches(saved mark) bool {
	return m.part == saved.part && m.shape == saved.shape && math.Abs(m.size-saved.size) <= 1e-9+1e-13*float64(m.count)
}

// settingsMark is the first of the marks. It records AcceptMisfit, but that is no
// part of a model's mathematics, so a state is loaded whichever way it was set.
func (m *Model) settingsMark(acceptMisfit bool) mark {
	settings := mark{part: "the lag or the method"}
	settings.addText(fmt.Sprint(string(m.method), m.spec.Lag, m.spec.Step != nil, acceptMisfit))
	if m.method == graph.Particles {
		settings.addText(fmt.Sprint(m.particleCount()))
	}
	return settings
}

// marks returns the model's fingerprint.
func (m *Model) marks() []mark {
	prior := mark{part: "the prior"}
	if c, ok := m.spec.Prior.(*belief.Categorical); ok {
		prior.addText(fmt.Sprintf("%q", c.States()))
	}
	_, linear := m.prior.(factor.Linear)
	if moments, err := appendMoments(nil, m.spec.Prior); err == nil && !linear {
		prior.add(moments)
	}
	if _, ok := m.prior.(factor.Density); ok {
		prior.addFactor(m.prior)
	}

	step := mark{part: "the step"}
	if m.spec.Step != nil {
		step.addFactor(m.spec.Step)
	} else if m.spec.Process != nil {
		for _, dt := range []float64{0.013, 1, 7.9} {
			if f, err := m.stepOver(dt); err == nil {
				step.addFactor(f)
			}
		}
	}

	all := []mark{m.settingsMark(m.spec.AcceptMisfit), prior, step}
	for _, s := range m.sensors {
		sensor := mark{part: fmt.Sprintf("sensor %q", s.name)}
		sensor.addFactor(s.factor)
		all = append(all, sensor)
	}
	return all
}

func (m *mark) addText(s string) { m.shape = crc32.Update(m.shape, crc32.IEEETable, []byte(s)) }

func (m *mark) add(lists ...[]float64) {
	for _, x := range lists {
		signs, weights := make([]byte, len(x)), vec.NewRand(0, uint64(m.count))
		for i, v := range x {
			switch w := 1 + weights.Float64(); {
			case math.IsNaN(v):
				signs[i] = '?'
			case math.IsInf(v, 0):
				signs[i] = '!'
			case math.Abs(v) < 1e-300:
				signs[i] = '0'
			case v < 0:
				signs[i], m.size = '-', m.size+w*math.Log(-v)
			default:
				signs[i], m.size = '+', m.size+w*math.Log(v)
			}
		}
		m.addText(string(signs) + ";")
		m.count += len(x)
	}
}

// addLogs adds logarithms, whose rounding error near 0 is absolute and not relative.
func (m *mark) addLogs(x ...float64) {
	for i, v := range x {
		x[i] = math.Exp(math.Asinh(v))
	}
	m.add(x)
}

func (m *mark) addFactor(f factor.Factor) {
	const probes = 96
	var x [][]float64
	rng := vec.NewRand(1, 0)
	for _, p := range f.Ports() {
		m.addText(fmt.Sprintf("%d,%d;", p.Dim, p.States))
		x = append(x, probePoints(p, probes, rng)...)
	}
	switch f := f.(type) {
	case factor.Linear:
		form := f.Form()
		m.add(form.A, form.B, form.Cov, form.Tilt)
		m.addLogs(form.LogScale)
	case factor.Tabular:
		m.add(f.Table())
	case factor.Density:
		values := make([]float64, probes)
		f.LogDensity(values, x)
		m.addLogs(values...)
	case factor.Generative:
		out := x[:f.Ports()[0].Dim]
		f.Push(out, x[len(out):], probePoints(factor.Real("", f.NoiseDim()), probes, rng))
		m.add(out...)
	case factor.Conditional:
		out := x[:f.Ports()[0].Dim]
		f.Draw(out, x[len(out):], rng)
		m.add(out...)
	}
}

// probePoints returns n values of a port, at several scales. Every other one is
// positive, so that a factor of rates or probabilities is seen inside its support.
func probePoints(p factor.Port, n int, rng *vec.Rand) [][]float64 {
	scales := [...]float64{1, 1, 4, 4, 30, 30, 1000, 0.01}
	x := belief.NewBlock(p.Dim, n)
	for _, row := range x {
		for i := range row {
			switch u, scale := rng.Float64(), scales[i%len(scales)]; {
			case p.States > 0:
				row[i] = math.Floor(u * float64(p.States))
			case p.Integer:
				row[i] = math.Floor(u * (scale + 2))
			case i%2 == 0:
				row[i] = u * scale
			default:
				row[i] = (u - 0.5) * 2 * scale
			}
		}
	}
	return x
}
