package factor

import (
	"fmt"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/vec"
)

// Generator returns the conditional y = g(noise), for noiseDim standard normal
// numbers. The ports are y and then the inputs of g's expression. It has no
// density: it sends samples forward and pulls potentials back, and y cannot be
// observed. A simulator written in Go fits through [expr.Apply].
func Generator(noiseDim int, g func(noise expr.Expr) expr.Expr) Factor {
	const name = "generator"
	if noiseDim < 1 || g == nil {
		return invalid(name, fmt.Errorf("it needs a function, and a positive amount of noise, not %d", noiseDim))
	}
	y := g(expr.Arg(noiseID, noiseDim))
	if _, err := expr.Inputs(y); err != nil {
		return invalid(name, err)
	}
	return fromExprs(name, &Port{Name: "out", Dim: y.Dim()}, []expr.Expr{y}, func(r *recipe) binder {
		start := r.generator(y, noiseDim)
		return func(values expr.Values) (Factor, error) { return start.at(values), nil }
	})
}

type generator struct {
	*header
	push     *expr.Program
	output   expr.Expr
	inputs   []expr.Input
	noiseDim int
}

// generator returns the conditional that sets port 0 to y, a function of the inputs and the noise.
func (r *recipe) generator(y expr.Expr, noiseDim int) *generator {
	return &generator{r.header, r.compile(y, expr.Input{ID: noiseID, Dim: noiseDim}), y, r.allInputs(), noiseDim}
}

func (g *generator) at(values expr.Values) *generator {
	if len(values) == 0 {
		return g
	}
	bound := *g
	bound.push = g.push.Bind(values)
	return &bound
}

func (g *generator) NoiseDim() int                              { return g.noiseDim }
func (g *generator) Push(dst, given, noise [][]float64)         { g.push.Eval(dst, given, noise) }
func (g *generator) Draw(dst, given [][]float64, rng *vec.Rand) { drawNoise(g, dst, given, rng) }
