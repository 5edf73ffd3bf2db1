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

// box returns those of the bounds that are constant, and infinity for the others.
func (r *recipe) box(low, high expr.Expr, dim int) (box, error) {
	side := func(e expr.Expr, sign int) []float64 {
		if value := r.constant(e, dim); value != nil {
			return value
		}
		return slices.Repeat([]float64{math.Inf(sign)}, dim)
	}
	b := box{side(low, -1), side(high, 1)}
	for i := range dim {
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
	return fromExprs(fam.name, &out, args, func(r *recipe) (Factor, error) { return fam.at(r, dim) })
}

func (fam *family) at(r *recipe, dim int) (Factor, error) {
	d := &distribution{header: r.header, family: fam}
	y := r.out()
	inside := within(y, fam.low, fam.high, fam.count)
	if r.ports[0].States > 0 {
		inside = expr.Const(0)
	}
	logDensity := spread(fam.logDensity(y), dim)
	var all []expr.Expr
	for _, a := range fam.args {
		value := r.constant(a.Expr, 1)
		if err := a.check(a.name, value); err != nil {
			return nil, err
		}
		if value == nil {
			logDensity, value = expr.Add(logDensity, a.guard(a.Expr)), []float64{math.NaN()}
		}
		all, d.fixed = append(all, spread(a.Expr, dim)), append(d.fixed, value[0])
	}
	d.formula, d.args = r.logDensity(expr.Where(inside, logDensity)), r.compile(expr.Stack(all...))
	if fam.term != nil {
		d.closed = &closedForm{[]expr.Expr{y, all[len(all)-1]}, *fam.term}
	}
	if last := len(all) - 1; fam.likelihood != nil && dim == 1 && !slices.ContainsFunc(d.fixed[:last], math.IsNaN) {
		d.scale = r.multipleOfInput(all[last])
	}
	if fam.likelihood != nil && dim == 1 && len(r.inputs) > 1 {
		d.linear = r.linearInputs(all)
	}
	var err error
	d.box, err = r.box(fam.low, fam.high, dim)
	return d, err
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
