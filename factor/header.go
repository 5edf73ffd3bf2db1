package factor

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/loupe/loupe/factor/expr"
)

// A header is what every factor of this package has. Each concrete type adds
// just the methods that are true of it, so its method set is its mathematics.
type header struct {
	name  string
	ports []Port
	err   error

	params, jumps []*expr.Param
	rebind        func(expr.Values) (Factor, error)
	// written is the formula of a linear or tabular factor whose numbers depend on parameters.
	written *Formula
}

func (h *header) Name() string          { return h.name }
func (h *header) Ports() []Port         { return h.ports }
func (h *header) Err() error            { return h.err }
func (h *header) Params() []*expr.Param { return h.params }

func (h *header) Jumps() []*expr.Param { return h.jumps }

func (h *header) Bind(values expr.Values) (Factor, error) {
	if h.rebind == nil {
		return nil, fmt.Errorf("factor %s has no parameters", h.name)
	}
	return h.rebind(values)
}

// invalid returns a factor that fails Check.
func invalid(name string, err error) Factor { return &header{name: name, err: err} }

// A recipe is a factor's arguments, at some values of their parameters.
type recipe struct {
	*header
	inputs []expr.Input
	values expr.Values
	err    error // the first from compile
}

// fromExprs builds a factor of the expressions args, and again at each Bind.
// Its ports are out, if given, and then the expressions' inputs.
func fromExprs(name string, out *Port, args []expr.Expr, build func(*recipe) (Factor, error)) Factor {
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
	at := func(values expr.Values) (Factor, error) {
		r := &recipe{header: h, inputs: inputs, values: values}
		f, err := build(r)
		return f, cmp.Or(r.err, err)
	}
	first, err := at(nil)
	if err != nil {
		return invalid(name, err)
	}
	if len(h.params) == 0 {
		return first // without the expressions, which outweigh it
	}
	h.rebind = func(values expr.Values) (Factor, error) {
		f, err := at(values)
		if err == nil && reflect.TypeOf(f) != reflect.TypeOf(first) {
			err = errors.New("these parameters change whether its noise is singular: build it anew")
		}
		return f, err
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
func (r *recipe) logDensity(e expr.Expr) formula { return r.formula(e, r.allInputs()) }

// allInputs returns an input for each port of a distribution.
func (r *recipe) allInputs() []expr.Input {
	p := r.ports[0]
	return append([]expr.Input{{ID: outID, Dim: p.Dim, States: p.States}}, r.inputs...)
}

// record keeps the formula of a factor that is otherwise only numbers, if those depend on parameters.
func (r *recipe) record(write func() Formula) {
	if len(r.params) > 0 && r.written == nil {
		r.written = new(write())
	}
}

func (r *recipe) compileOn(e expr.Expr, inputs []expr.Input) *expr.Program {
	p, err := expr.Compile(e, inputs, r.values)
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return new(expr.Program)
	}
	return p
}

// constant returns the value of e, repeated to dim elements if it is a scalar,
// or nil if it depends on an input.
func (r *recipe) constant(e expr.Expr, dim int) []float64 {
	value, ok := expr.Value(e, r.values)
	if !ok {
		return nil
	}
	for len(value) < dim {
		value = append(value, value[0])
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
