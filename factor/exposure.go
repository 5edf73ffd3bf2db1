package factor

import (
	"bytes"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor/expr"
)

// A count stays conjugate when its number of trials, or its exposure, is itself
// a reading: Binomial(n, p) in p, and Poisson(rate·exposure) in either.

// linearInputs reports, by port, whether the last argument is that input, alone
// or times another, while the other arguments do not depend on it.
func (r *recipe) linearInputs(args []expr.Expr) []bool {
	linear, last := make([]bool, len(r.ports)), len(args)-1
	key, ids := expr.Key(nil, nil, args[last])
	if len(ids) > 2 {
		return nil
	}
	elsewhere, _ := expr.Inputs(args[:last]...)
	is := func(e expr.Expr) bool {
		k, i := expr.Key(nil, nil, e)
		return bytes.Equal(k, key) && slices.Equal(i, ids)
	}
	for i, in := range r.inputs {
		x := expr.Arg(in.ID, 1)
		times := func(id int) bool {
			return id != in.ID && (is(expr.Mul(x, expr.Arg(id, 1))) || is(expr.Mul(expr.Arg(id, 1), x)))
		}
		linear[1+i] = !slices.Contains(elsewhere, in) && (is(x) || slices.ContainsFunc(ids, times))
	}
	return linear
}

// sliceGiven is Slice for one of those ports. With it at 1, the last argument is the scale.
func (d *distribution) sliceGiven(port int, at []float64) belief.Belief {
	given, args := slices.Clone(at), make([]float64, len(d.family.args))
	given[width(d.ports[:port])] = 1
	d.args.Eval(slices.Collect(slices.Chunk(args, 1)), slices.Collect(slices.Chunk(given[1:], 1)))
	for i, a := range d.family.args {
		if a.check(a.name, args[i:i+1]) != nil {
			return nil
		}
	}
	return d.family.likelihood(at[0], args, args[len(args)-1])
}
