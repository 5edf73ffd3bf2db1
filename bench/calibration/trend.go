package main

// trend is a structural time series: a local level, a level with a constant drift, or
// a local linear trend. Two of its deviations are unknown. Unless it is centred, the
// level is a cumulative sum.
func trend(s *script) oracle {
	n, wide := max(s.size, 6), s.unit*pick(s, 10.0, 1000)
	step, bend := s.unit*pick(s, 0.03, 0.3, 1, 5), s.unit*pick(s, 0.01, 0.1, 1)
	kind := s.choose("local level", "drift", "linear trend", "linear trend, known noise", "smooth trend")
	level, slope, noise := fixed(step), fixed(0), fixed(s.unit)
	first, second := &level, &noise
	switch kind {
	case "local level", "drift":
		level, noise, bend = s.scale("q", s.unit), s.scale("r", s.unit), 0
	case "linear trend, known noise":
		level, slope, second = s.scale("q", s.unit), s.scale("w", bend), &slope
	case "smooth trend":
		step = 0
		fallthrough
	default:
		level, slope, noise, first = fixed(step), s.scale("w", bend), s.scale("r", s.unit), &slope
	}
	start := system{x: estimate{0, wide * wide}, z: estimate{0, s.unit * s.unit}, a: 1, b: 1}
	if kind == "local level" {
		start.b = 0
	}
	truth := start
	truth.xNoise, truth.zNoise, truth.noise = step*step, bend*bend, s.unit*s.unit
	y := truth.simulate(s, n)
	s.column("y", y)

	s.prior(`x = [normal("x[0]", %v, sd = %v)]`, s.offset, wide)
	if kind != "local level" {
		s.prior(`z = [normal("z[0]", 0, sd = %v)]`, s.unit)
	}
	read := reading("x[i]", noise)
	switch kind {
	case "local level":
		s.chain(read, "x.append("+s.latent("x", "x[i - 1]", level)+")")
	case "drift":
		s.chain(read, "x.append("+s.latent("x", "x[i - 1] + z[0]", level)+")")
	default:
		s.chain(read, "x.append("+s.latent("x", "x[i - 1] + z[i - 1]", level)+")", "z.append("+s.latent("z", "z[i - 1]", slope)+")")
	}
	names := []string{s.report("x", n/2), s.report("x", n-1)}
	if kind == "drift" {
		names = append(names, "z[0]")
	} else if kind != "local level" {
		names = append(names, s.report("z", n-1))
	}

	given := func(u, v float64) (float64, []law) {
		variance := func(c *scale) float64 {
			switch c {
			case first:
				return c.variance(u)
			case second:
				return c.variance(v)
			}
			return c.variance(c.nodes[0])
		}
		m := start
		m.xNoise, m.zNoise, m.noise = variance(&level), variance(&slope), variance(&noise)
		return m.filter(y, n/2, s.offset)
	}
	return func() answer { return quadrature(first.axis, second.axis, given, names...) }
}
