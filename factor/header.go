package factor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/loupe/loupe/factor/expr"
)

// A header is what every factor of this package has. Each concrete type adds
// just the methods that are true of it, so its method set is its mathematics.
type header struct {
	name  string
	ports []Port
	err   error

	params, jumps []*expr.Param
	bind          binder
	origin        *origin // of a linear or tabular factor whose numbers depend on parameters
}

// A binder returns a factor at some values of its parameters. It only evaluates
// programs, and does not keep the values.
type binder func(expr.Values) (Factor, error)

// An origin is the expressions behind a factor that is otherwise only numbers.
type origin struct {
	formula   func() Formula
	mean, cov expr.Expr // of a normal
}

func (h *header) Name() string          { return h.name }
func (h *header) Ports() []Port         { return h.ports }
func (h *header) Err() error            { return h.err }
func (h *header) Params() []*expr.Param { return h.params }

func (h *header) Jumps() []*expr.Param { return h.jumps }

func (h *header) Bind(values expr.Values) (Factor, error) {
	if h.bind == nil {
		return nil, fmt.Errorf("factor %s has no parameters", h.name)
	}
	return h.bind(values)
}

// invalid returns a factor that fails Check.
func invalid(name string, err error) Factor { return &header{name: name, err: err} }

// A recipe prepares what a factor's bindings share.
type recipe struct {
	*header
	inputs []expr.Input
	err    error // the first from compile
}

// fromExprs builds a factor of the expressions args. Its ports are out, if
// given, and then the expressions' inputs.
func fromExprs(name string, out *Port, args []expr.Expr, prepare func(*recipe) binder) Factor {
	inputs, err := expr.Inputs(args...)
	if err != nil {
		return invalid(name, err)
	}
	inputs = slices.DeleteFunc(inputs, func(in expr.Input) bool { return in.ID == noiseID })
	h := &header{name: name, params: expr.Params(args...)}
	if len(h.params) > 0 {
		h.jumps = expr.Jumps(args...)
	}
	if out != nil {
		h.ports = append(h.ports, *out)
	}
	for i, in := range inputs {
		h.ports = append(h.ports, Port{Name: inputName(i), Dim: in.Dim, States: in.States})
	}
	r := &recipe{header: h, inputs: inputs}
	bind := prepare(r)
	if r.err != nil {
		return invalid(name, r.err)
	}
	first, err := bind(nil)
	if err != nil {
		return invalid(name, err)
	}
	if len(h.params) > 0 { // otherwise the expressions go, since they outweigh a linear factor
		h.bind = bind
	}
	return first
}

// The numbers of the inputs that a factor adds to its arguments' own.
const (
	outID   = math.MinInt
	noiseID = math.MaxInt
)

// out returns the value at port 0.
func (r *recipe) out() expr.Expr {
	if p := r.ports[0]; p.States > 0 {
		return expr.Choice(outID, p.States)
	}
	return expr.Arg(outID, r.ports[0].Dim)
}

// compile prepares e to run on the inputs, and then on any more.
func (r *recipe) compile(e expr.Expr, more ...expr.Input) *expr.Program {
	return r.compileOn(e, append(r.inputs[:len(r.inputs):len(r.inputs)], more...))
}

// logDensity prepares the sum of e's elements to run on port 0 and the inputs.
func (r *recipe) logDensity(e expr.Expr) *written { return r.write(e, r.allInputs()) }

// allInputs returns an input for each port of a distribution.
func (r *recipe) allInputs() []expr.Input {
	p := r.ports[0]
	return append([]expr.Input{{ID: outID, Dim: p.Dim, States: p.States}}, r.inputs...)
}

// record keeps the origin of a linear or tabular factor, if it has parameters.
func (r *recipe) record(write func() Formula, mean, cov expr.Expr) {
	if len(r.params) > 0 {
		r.origin = &origin{sync.OnceValue(write), mean, cov}
	}
}

// compileOn prepares e to run on the inputs. After a mistake, it returns a stand-in.
func (r *recipe) compileOn(e expr.Expr, inputs []expr.Input) *expr.Program {
	p, err := expr.Compile(e, inputs, nil)
	if err != nil {
		r.err = cmp.Or(r.err, err)
		p, _ = expr.Compile(spread(zero, e.Dim()), nil, nil)
	}
	return p
}

// A constant is an expression that depends on no input.
type constant struct {
	dim     int
	value   []float64     // if the factor has no parameters
	program *expr.Program // if it has
}

// constant returns e, to be repeated to dim elements if it is a scalar, or nil if
// it is nil or depends on an input.
func (r *recipe) constant(e expr.Expr, dim int) *constant {
	if e == nil {
		return nil
	}
	if len(r.params) > 0 {
		program, err := expr.Compile(e, nil, nil)
		if err != nil {
			return nil
		}
		return &constant{dim: dim, program: program}
	}
	value, ok := expr.Value(e, nil)
	if !ok {
		return nil
	}
	return &constant{dim: dim, value: value}
}

// at returns the value of c, or nil if c is nil.
func (c *constant) at(values expr.Values) []float64 {
	if c == nil {
		return nil
	}
	value := c.value
	if c.program != nil {
		_, value, _ = c.program.Bind(values).Affine()
	}
	if len(value) < c.dim {
		return slices.Repeat(value, c.dim)
	}
	return value
}

// commonDim returns the length that scalars among args are repeated to.
func commonDim(args ...expr.Expr) (int, error) {
	all := args[0]
	for _, a := range args {
		all = expr.Add(all, a)
	}
	return all.Dim(), all.Err()
}

// spread repeats a scalar to dim elements.
func spread(e expr.Expr, dim int) expr.Expr {
	if e.Dim() == dim {
		return e
	}
	return expr.Add(e, expr.Vector(make([]float64, dim)...))
}
