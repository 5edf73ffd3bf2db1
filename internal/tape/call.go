package tape

import (
	"math"
	"slices"

	"github.com/loupe/loupe/internal/special"
)

// A Func is a function whose formula is not known. Its fields work on blocks,
// where x[d][i] is coordinate d of point i, and may be called concurrently.
type Func struct {
	Results int
	Cost    int // of one point, in multiply-adds, if it is known to be high
	Eval    func(dst, x [][]float64)
	// Gradient, if not nil, gives the value and the derivatives of a function
	// with one result. Without it, derivatives are central differences.
	Gradient func(value []float64, grad, x [][]float64)

	graph    *Graph // the last that called it
	index    int    // its place in that graph's funcs
	partials *Func
}

// Call returns the results of f on args. A Func serves one graph at a time.
func (g *Graph) Call(f *Func, args ...Node) []Node {
	results := make([]Node, f.Results)
	call := g.call(f, args)
	for i := range results {
		results[i] = g.result(call, i)
	}
	return results
}

func (g *Graph) call(f *Func, args []Node) Node {
	if f.graph != g {
		f.graph, f.index = g, len(g.funcs)
		g.funcs = append(g.funcs, f)
	}
	return g.internList(Instruction{Op: Call, K: float64(f.index)}, args)
}

// result returns one result of a call, as a constant if the arguments are.
func (g *Graph) result(call Node, i int) Node {
	var buf [2]Node
	args := g.Operands(&buf, call)
	if slices.ContainsFunc(args, func(n Node) bool { return g.nodes[n].Op != Const }) {
		return g.intern(Instruction{Op: Result, A: call, K: float64(i)})
	}
	f := g.funcs[int(g.nodes[call].K)]
	x, y := block(len(args), 1), block(f.Results, 1)
	for d, n := range args {
		x[d][0] = g.nodes[n].K
	}
	f.Eval(y, x)
	return g.Const(y[i][0])
}

// jacobian returns the function whose result r·len(x) + d is the derivative of f's result r in x[d].
func (f *Func) jacobian(args int) *Func {
	if f.partials == nil || f.partials.Results != f.Results*args {
		f.partials = &Func{Results: f.Results * args, Eval: f.Difference}
		if f.Gradient != nil {
			f.partials.Eval = func(dst, x [][]float64) { f.Gradient(make([]float64, len(x[0])), dst, x) }
		}
	}
	return f.partials
}

// Difference sets dst[r·len(x) + d] to the derivative of result r in x[d], by
// central differences. Beside an edge of f's domain it differences on the inside.
func (f *Func) Difference(dst, x [][]float64) {
	const share, floor = 0x1p-17, 0x1p-10 // the cube root of the rounding error, and the size of an x near zero
	n := len(x[0])
	centre, above, below := block(f.Results, n), block(f.Results, n), block(f.Results, n)
	moved, step, at := make([]float64, n), make([]float64, n), slices.Clone(x)
	f.Eval(centre, x)
	for d, row := range x {
		at[d] = moved
		for i, v := range row {
			moved[i] = v + share*max(math.Abs(v), floor)
			step[i] = moved[i] - v
		}
		f.Eval(above, at)
		for i, v := range row {
			moved[i] = v - step[i]
		}
		f.Eval(below, at)
		at[d] = row
		for r := range centre {
			for i, h := range step {
				dst[r*len(x)+d][i] = slope(below[r][i], centre[r][i], above[r][i]) / h
			}
		}
	}
}

// slope returns the rise over one step, from values a step apart.
func slope(below, centre, above float64) float64 {
	switch {
	case !special.Finite(below):
		return above - centre
	case !special.Finite(above):
		return centre - below
	}
	return (above - below) / 2
}

func block(rows, n int) [][]float64 {
	return slices.Collect(slices.Chunk(make([]float64, rows*n), n))
}
