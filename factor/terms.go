package factor

import (
	"math"
	"sync"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/special"
)

// A written log-density is the sum of the elements of an expression.
type written struct {
	elements expr.Expr
	inputs   []expr.Input
	params   []*expr.Param
	closed   *closedForm
	sum      *expr.Program

	// Only Terms needs these.
	once       sync.Once
	each       *expr.Program
	closedArgs []*expr.Program
}

// A formula is a written log-density at some values of its parameters.
type formula struct {
	*written
	program *expr.Program
	values  expr.Values
}

// A closedForm gives the elements of a formula as one term, on arguments that
// are expressions. It applies if they are all affine.
type closedForm struct {
	args []expr.Expr
	term Term
}

// write prepares the sum of e's elements to run on the inputs.
func (r *recipe) write(e expr.Expr, inputs []expr.Input) *written {
	return &written{elements: e, inputs: inputs, params: r.params, sum: r.compileOn(expr.Sum(e), inputs)}
}

func (w *written) at(values expr.Values) formula {
	f := formula{written: w, program: w.sum}
	if len(values) > 0 {
		f.program, f.values = w.sum.Bind(values), make(expr.Values, len(w.params))
		for _, p := range w.params {
			f.values[p] = values.Of(p)
		}
	}
	return f
}

func (f *formula) LogDensity(dst []float64, x [][]float64) { f.program.Eval([][]float64{dst}, x) }

// compileParts cannot fail, since the whole has compiled.
func (w *written) compileParts() {
	w.each, _ = expr.Compile(w.elements, w.inputs, nil)
	if w.closed == nil {
		return
	}
	for _, e := range w.closed.args {
		p, _ := expr.Compile(spread(e, w.elements.Dim()), w.inputs, nil)
		w.closedArgs = append(w.closedArgs, p)
	}
}

func (f *formula) Terms() []Term {
	f.once.Do(f.compileParts)
	terms := make([]Term, f.elements.Dim())
	if f.closed != nil && f.closeTerms(terms) {
		return terms
	}
	p := f.each.Bind(f.values)
	for k := range terms {
		args, rest := p.Element(k)
		terms[k] = Term{Args: args, LogDensity: rest}
	}
	return terms
}

// closeTerms fills terms from the closed form, and reports whether it applies.
func (f *formula) closeTerms(terms []Term) bool {
	for k := range terms {
		terms[k] = f.closed.term
	}
	for _, arg := range f.closedArgs {
		elements, ok := arg.Bind(f.values).Projections()
		if !ok {
			return false
		}
		for k, p := range elements {
			terms[k].Args = append(terms[k].Args, p)
		}
	}
	return true
}

// interval returns the closed form of low ≤ x ≤ high, where one bound may be nil.
func interval(x, low, high expr.Expr) *closedForm {
	switch {
	case low == nil:
		x, low, high = expr.Sub(high, x), zero, expr.Const(math.Inf(1))
	case high == nil:
		x, low, high = expr.Sub(x, low), zero, expr.Const(math.Inf(1))
	}
	return &closedForm{[]expr.Expr{low, high, x}, Term{
		LogDensity: func(dst []float64, args [][]float64) {
			for i, x := range args[2] {
				if dst[i] = 0; x < args[0][i] || x > args[1][i] {
					dst[i] = math.Inf(-1)
				}
			}
		},
		Tilted: func(at []float64, variance float64) (logZ, m, v float64) {
			return special.Truncated(at[2], variance, at[0], at[1])
		},
	}}
}

// probitTerm is the chance Φ(±x) of the outcome y, on the arguments y and x.
var probitTerm = Term{
	LogDensity: func(dst []float64, args [][]float64) {
		for i, y := range args[0] {
			if dst[i] = math.Inf(-1); y == 0 || y == 1 {
				dst[i] = special.LogPhi((2*y - 1) * args[1][i])
			}
		}
	},
	// The outcome is the sign of s = x + N(0, 1), on which x has a linear regression.
	Tilted: func(at []float64, variance float64) (logZ, m, v float64) {
		y, mean, gain := at[0], at[1], variance/(variance+1)
		if y != 0 && y != 1 {
			return math.Inf(-1), mean, variance
		}
		sign := 2*y - 1
		logZ, m, v = special.Truncated(sign*mean, variance+1, 0, math.Inf(1))
		return logZ, mean/(variance+1) + gain*sign*m, gain + gain*gain*v
	},
}
