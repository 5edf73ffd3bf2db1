package factor

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/vec"
)

// A family describes a scalar distribution. On vectors it acts elementwise.
type family struct {
	name   string
	args   []argument
	count  bool // its values are whole numbers
	binary bool // they are 0 and 1, so that a scalar is a discrete variable

	// low and high bound the support; nil is no bound.
	low, high  expr.Expr
	logDensity func(y expr.Expr) expr.Expr // need only be right on the support
	draw       func(args []float64, rng *vec.Rand) float64
	// term, if set, is the density in closed form, on y and the last argument.
	term *Term

	// prior, if set, gives the distribution at constant arguments as a conjugate belief.
	prior func(args []float64) belief.Belief
	// likelihood, if set, gives the chance of y as a belief about the input, when
	// the last argument is scale times that input and the others do not depend on it.
	likelihood func(y float64, args []float64, scale float64) belief.Belief
}

type argument struct {
	name string
	expr.Expr
	domain
}

// A domain is a closed interval for an argument.
type domain struct {
	low, high float64
	whole     bool
	text      string
}

var (
	anyReal     = domain{-math.MaxFloat64, math.MaxFloat64, false, "finite"}
	nonNegative = domain{0, math.MaxFloat64, false, "finite and not negative"}
	positive    = domain{math.SmallestNonzeroFloat64, math.MaxFloat64, false, "finite and positive"}
	chance      = domain{0, 1, false, "between 0 and 1"}
	wholeNumber = domain{0, 1 << 53, true, "a whole number, not negative"}
)

func (d domain) check(name string, values []float64) error {
	for _, x := range values {
		if !(d.low <= x && x <= d.high) || d.whole && x != math.Floor(x) {
			return fmt.Errorf("its %s is %v, and must be %s", name, x, d.text)
		}
	}
	return nil
}

// guard returns 0 where e is in the domain, and NaN elsewhere.
func (d domain) guard(e expr.Expr) expr.Expr {
	var low, high expr.Expr
	if d.low > -math.MaxFloat64 {
		low = expr.Const(d.low)
	}
	if d.high < math.MaxFloat64 {
		high = expr.Const(d.high)
	}
	return bounded(expr.Guard, e, low, high, d.whole)
}

// within returns 0 where low ≤ x ≤ high, and x is whole if it must be, and −∞
// elsewhere. A nil bound is none.
func within(x, low, high expr.Expr, whole bool) expr.Expr {
	return bounded(expr.LogStep, x, low, high, whole)
}

// bounded returns the sum of test over differences that are not negative where x is within its bounds.
func bounded(test func(expr.Expr) expr.Expr, x, low, high expr.Expr, whole bool) expr.Expr {
	var inside expr.Expr = expr.Const(0)
	if low != nil {
		inside = test(expr.Sub(x, low))
	}
	if high != nil {
		inside = expr.Add(inside, test(expr.Sub(high, x)))
	}
	if whole {
		inside = expr.Add(inside, test(expr.Sub(expr.Floor(x), x)))
	}
	return inside
}

// A box is constant bounds.
type box struct{ low, high []float64 }

func (b box) Bounds() (low, high []float64) { return b.low, b.high }

// sides are those bounds of a box that depend on no input.
type sides struct {
	low, high *constant
	dim       int
}

func (r *recipe) sides(low, high expr.Expr, dim int) sides {
	return sides{r.constant(low, dim), r.constant(high, dim), dim}
}

// at returns the box, which is infinite where it has no side.
func (s sides) at(values expr.Values) (box, error) {
	side := func(c *constant, sign int) []float64 {
		if c == nil {
			return slices.Repeat([]float64{math.Inf(sign)}, s.dim)
		}
		return c.at(values)
	}
	b := box{side(s.low, -1), side(s.high, 1)}
	for i := range s.dim {
		if !(b.low[i] < b.high[i]) {
			return b, fmt.Errorf("its lower bound %v is not below its upper bound %v", b.low[i], b.high[i])
		}
	}
	return b, nil
}

// A distribution is a family at given arguments.
type distribution struct {
	*header
	formula
	box
	family *family
	args   *expr.Program // each argument at full length, end to end
	fixed  []float64     // of a scalar: the arguments, NaN where not constant
	scale  float64       // see family.likelihood; 0 if there is none
	linear []bool        // by port: it is an input for family.likelihood, at a scale that the other ports set
}

func (fam family) factor() Factor {
	args := make([]expr.Expr, len(fam.args))
	for i, a := range fam.args {
		args[i] = a.Expr
	}
	dim, err := commonDim(args...)
	if err != nil {
		return invalid(fam.name, err)
	}
	out := Port{Name: "out", Dim: dim, Integer: fam.count}
	if fam.binary && dim == 1 {
		out = Discrete("out", 2)
	}
	args = append(args, within(zero, fam.low, fam.high, false)) // for its jumps
	return fromExprs(fam.name, &out, args, func(r *recipe) binder { return fam.prepare(r, dim) })
}

func (fam *family) prepare(r *recipe, dim int) binder {
	y := r.out()
	inside := within(y, fam.low, fam.high, fam.count)
	if r.ports[0].States > 0 {
		inside = expr.Const(0)
	}
	logDensity := spread(fam.logDensity(y), dim)
	all, constants := make([]expr.Expr, len(fam.args)), make([]*constant, len(fam.args))
	for i, a := range fam.args {
		all[i], constants[i] = spread(a.Expr, dim), r.constant(a.Expr, 1)
		if constants[i] == nil {
			logDensity = expr.Add(logDensity, a.guard(a.Expr))
		}
	}
	w, args := r.logDensity(expr.Where(inside, logDensity)), r.compile(expr.Stack(all...))
	last := len(all) - 1
	if fam.term != nil {
		w.closed = &closedForm{[]expr.Expr{y, all[last]}, *fam.term}
	}
	var scaled *expr.Program
	var linear []bool
	if fam.likelihood != nil && dim == 1 && !slices.Contains(constants[:last], nil) {
		scaled = r.onSoleInput(all[last])
	}
	if fam.likelihood != nil && dim == 1 && len(r.inputs) > 1 {
		linear = r.linearInputs(all)
	}
	sides := r.sides(fam.low, fam.high, dim)

	return func(values expr.Values) (Factor, error) {
		fixed, err := fam.fixedArgs(constants, values)
		if err != nil {
			return nil, err
		}
		d := &distribution{header: r.header, formula: w.at(values), family: fam, args: args.Bind(values), fixed: fixed, linear: linear}
		if scaled != nil {
			d.scale = multipleOfInput(scaled.Bind(values))
		}
		d.box, err = sides.at(values)
		return d, err
	}
}

// fixedArgs checks the arguments that are constants, and returns the first element of each: NaN for the others.
func (fam *family) fixedArgs(constants []*constant, values expr.Values) ([]float64, error) {
	fixed := slices.Repeat([]float64{math.NaN()}, len(constants))
	for i, c := range constants {
		if c == nil {
			continue
		}
		value := c.at(values)
		if err := fam.args[i].check(fam.args[i].name, value); err != nil {
			return nil, err
		}
		fixed[i] = value[0]
	}
	return fixed, nil
}

func (d *distribution) Draw(dst, given [][]float64, rng *vec.Rand) {
	dim, k := len(dst), len(d.family.args)
	args, one := belief.NewBlock(k*dim, len(dst[0])), make([]float64, k)
	d.args.Eval(args, given)
	for e, column := range dst {
	points:
		for i := range column {
			for j, a := range d.family.args {
				if one[j] = args[j*dim+e][i]; !(a.low <= one[j] && one[j] <= a.high) {
					column[i] = math.NaN()
					continue points
				}
			}
			column[i] = d.family.draw(one, rng)
		}
	}
}

func (d *distribution) Slice(port int, at []float64) belief.Belief {
	switch {
	case port == 0 && len(at) == 1 && d.family.prior != nil:
		return d.family.prior(d.fixed)
	case port == 1 && d.scale > 0:
		return d.family.likelihood(at[0], d.fixed, d.scale)
	case port < len(d.linear) && d.linear[port]:
		return d.sliceGiven(port, at)
	}
	return nil
}
