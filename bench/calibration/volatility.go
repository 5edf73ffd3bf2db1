package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
)

// volatility is a latent autoregression xₜ ~ N(ρ·xₜ₋₁, q²) whose readings are not linear
// in it: returns of variance exp(xₜ), or counts. The deviation q may be unknown.
func volatility(s *script) oracle {
	rho, step := pick(s, 0.5, 0.9, 0.95), pick(s, 0.25, 0.4)
	s.prior("unit = %v", s.unit)
	l := link{
		`normal("y[%%d]" %% i, 0, ` + pick(s, "sd = unit * exp(%s / 2)", "var = unit * unit * exp(%s)") + ", observed = y[i])",
		func(x float64) float64 { return s.unit * math.Exp(x/2) * s.NormFloat64() },
		func(y float64) func(float64) float64 {
			return func(x float64) float64 { return logNormal(y, 0, s.unit*s.unit*math.Exp(x)) }
		},
	}
	if s.choose("returns", "counts") == "counts" {
		l = s.link()
	}
	y, x := make([]float64, s.size), 0.0
	for t := range y {
		y[t] = l.draw(x)
		x = rho*x + step*s.NormFloat64()
	}
	s.column("y", y)
	q, noise := known(step), fixed(step)
	if s.choose("known step", "unknown step") == "unknown step" {
		q, noise = s.uniform("q", 0.1, 1), scale{sd: "q", argument: "sd = q"}
	}
	s.prior(`x = [normal("x[0]", 0, sd = 1)]`)
	s.chain(fmt.Sprintf(l.call, "x[i]"), "x.append("+s.latent("x", fmt.Sprint(rho, " * x[i - 1]"), noise)+")")
	name := s.report("x", len(y)-1)

	return func() answer {
		const nodes, reach = 201, 10
		grid, width := span(nodes, -reach, reach), 2.0*reach/(nodes-1)
		readings := mat.NewDense(len(y), nodes, nil)
		readings.Apply(func(t, j int, _ float64) float64 { return math.Exp(l.logProb(y[t])(grid[j])) }, readings)
		given := func(q, _ float64) (float64, []law) {
			move, density := mat.NewDense(nodes, nodes, nil), make([]float64, nodes)
			move.Apply(func(to, from int, _ float64) float64 {
				return width * distuv.Normal{Mu: rho * grid[from], Sigma: q}.Prob(grid[to])
			}, move)
			for j, x := range grid {
				density[j] = distuv.UnitNormal.Prob(x)
			}
			logP, filtered := 0.0, make([]float64, nodes)
			for t := range y {
				floats.MulTo(filtered, density, readings.RawRowView(t))
				total := width * floats.Sum(filtered)
				logP += math.Log(total)
				floats.Scale(1/total, filtered)
				mat.NewVecDense(nodes, density).MulVec(move, mat.NewVecDense(nodes, filtered))
			}
			return logP, []law{tabulate(grid, filtered)}
		}
		return quadrature(q, known(0), given, name)
	}
}
