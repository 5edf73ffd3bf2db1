package main

// trend is a structural time series: a level x with steps of deviation q, a slope z
// with steps of deviation w, and readings of deviation r. Two of the three are unknown.
// Unless they are centred, the level and the slope are cumulative sums.
func trend(s *script) oracle {
	n, wide := max(s.size, 6), s.unit*pick(s, 10.0, 1000)
	step, bend := s.unit*pick(s, 0.03, 0.3, 1, 5), s.unit*pick(s, 0.01, 0.1, 1)
	kind := s.choose("local level", "drift", "linear trend", "linear trend, known noise", "smooth trend")
	if kind == "smooth trend" {
		step = 0
	}
	m := system{x: estimate{0, wide * wide}, z: estimate{0, s.unit * s.unit}, a: 1, b: 1}
	m.xNoise, m.zNoise, m.noise = step*step, bend*bend, s.unit*s.unit
	q, w, r := fixed(step), fixed(bend), fixed(s.unit)
	var first, second scale
	var firstVariance, secondVariance *float64 // their places in m
	switch kind {
	case "local level", "drift":
		m.zNoise = 0
		q, r = s.scale("q", s.unit), s.scale("r", s.unit)
		first, firstVariance, second, secondVariance = q, &m.xNoise, r, &m.noise
	case "linear trend, known noise":
		q, w = s.scale("q", s.unit), s.scale("w", bend)
		first, firstVariance, second, secondVariance = q, &m.xNoise, w, &m.zNoise
	default:
		w, r = s.scale("w", bend), s.scale("r", s.unit)
		first, firstVariance, second, secondVariance = w, &m.zNoise, r, &m.noise
	}
	y := m.simulate(s, n)
	s.column("y", y)

	s.prior(`x = [normal("x[0]", %v, sd = %v)]`, s.offset, wide)
	if kind == "local level" {
		m.b = 0
	} else {
		s.prior(`z = [normal("z[0]", 0, sd = %v)]`, s.unit)
	}
	read, names := reading("x[i]", r), make([]string, 2)
	switch kind {
	case "local level":
		s.chain(read, "x.append("+s.latent("x", "x[i - 1]", q)+")")
	case "drift":
		s.chain(read, "x.append("+s.latent("x", "x[i - 1] + z[0]", q)+")")
		names = append(names, "z[0]")
	default:
		s.chain(read, "x.append("+s.latent("x", "x[i - 1] + z[i - 1]", q)+")", "z.append("+s.latent("z", "z[i - 1]", w)+")")
		names = append(names, s.report("z", n-1))
	}
	names[0], names[1] = s.report("x", n/2), s.report("x", n-1)

	given := func(u, v float64) (float64, []law) {
		*firstVariance, *secondVariance = first.variance(u), second.variance(v)
		return m.filter(y, n/2, s.offset)
	}
	return func() answer { return quadrature(first.axis, second.axis, given, names...) }
}
