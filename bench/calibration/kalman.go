package main

import "math"

// An estimate is a normal belief about a scalar x.
type estimate struct{ mean, variance float64 }

// read updates it by y ~ N(a·x, noise), and returns the log probability of y.
func (e *estimate) read(a, y, noise float64) float64 {
	total := a*a*e.variance + noise
	logP := logNormal(y, a*e.mean, total)
	e.mean += a * e.variance / total * (y - a*e.mean)
	e.variance *= noise / total
	return logP
}

// A system has a state (x, z) that starts as two independent estimates, and steps to
// (a·x + b·z, z) plus independent noise. Each step's x is read with noise.
type system struct {
	x, z                  estimate
	a, b                  float64
	xNoise, zNoise, noise float64 // variances
}

// filter is Kalman's, with a copy of x at step k carried along as a fixed-point smoother.
// It returns the log probability of y, in which NaN is a missing reading, and the
// laws of x at step k, of the last x (both moved by the offset) and of the last z.
func (m system) filter(y []float64, k int, offset float64) (float64, []law) {
	x, z, c := m.x.mean, m.z.mean, 0.0
	xx, zz := m.x.variance, m.z.variance
	var xz, cx, cz, cc, logP float64
	for t, value := range y {
		if t > 0 {
			x = m.a*x + m.b*z
			xx = m.a*m.a*xx + 2*m.a*m.b*xz + m.b*m.b*zz + m.xNoise
			xz = m.a*xz + m.b*zz
			zz += m.zNoise
			cx = m.a*cx + m.b*cz
		}
		if t == k {
			c, cx, cz, cc = x, xx, xz, xx
		}
		if math.IsNaN(value) {
			continue
		}
		total, miss := xx+m.noise, value-offset-x
		logP += logNormal(miss, 0, total)
		x, z, c = x+xx/total*miss, z+xz/total*miss, c+cx/total*miss
		zz, cz, cc = zz-xz*xz/total, cz-cx*xz/total, cc-cx*cx/total
		kept := m.noise / total
		xx, xz, cx = xx*kept, xz*kept, cx*kept
	}
	return logP, []law{gaussian(offset+c, cc), gaussian(offset+x, xx), gaussian(z, zz)}
}

// simulate returns n readings from the state's mean on. In some long series a tenth are missing.
func (m system) simulate(s *script, n int) []float64 {
	gaps := n >= 20 && s.IntN(4) == 0
	x, z, y := m.x.mean, m.z.mean, make([]float64, n)
	for t := range y {
		y[t] = s.offset + x + math.Sqrt(m.noise)*s.NormFloat64()
		if gaps && t%10 == 5 {
			y[t] = math.NaN()
		}
		x = m.a*x + m.b*z + math.Sqrt(m.xNoise)*s.NormFloat64()
		z += math.Sqrt(m.zNoise) * s.NormFloat64()
	}
	return y
}

// chain writes the steps of a series x whose first element exists, and its readings,
// either in one loop or in two.
func (s *script) chain(read string, steps ...string) {
	together := s.coin()
	s.line("for i in range(len(y)):\n    if i > 0:")
	for _, step := range steps {
		s.line("        %s", step)
	}
	if together {
		s.line("    %s", read)
		return
	}
	s.each(read)
}
