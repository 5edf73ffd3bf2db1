package model

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
)

// named adapts a builtin whose first argument names the variable that it makes.
func named(call func(name string, a arguments) (starlark.Value, error)) func(arguments) (starlark.Value, error) {
	return func(a arguments) (starlark.Value, error) {
		name, err := a.text(0)
		if err != nil {
			return nil, err
		}
		return call(name, a)
	}
}

// shared returns the factor that build makes of the expressions, or the one made
// for an earlier statement of the same kind and shape. It leaves the
// expressions' inputs in s.ids.
func (s *script) shared(kind, variant string, build func() factor.Factor, es ...expr.Expr) (factor.Factor, error) {
	const keptBytes = 16 << 20 // when every statement differs, remembering them all is no use
	s.key = append(append(append(append(s.key[:0], kind...), 0), variant...), 0)
	s.key, s.ids = expr.Key(s.key, s.ids, es...)
	if f, ok := s.factors[string(s.key)]; ok {
		return f, nil
	}
	f := build()
	if err := factor.Check(f); err != nil {
		return nil, err
	}
	if s.keyBytes > keptBytes+4*len(s.key) {
		clear(s.factors)
		s.keyBytes = 0
	}
	s.factors[string(s.key)] = f
	s.keyBytes += len(s.key)
	return f, nil
}

// add puts f on some variables, and then on the inputs in s.ids.
func (s *script) add(f factor.Factor, vars ...graph.Var) error {
	s.scope = append(s.scope[:0], vars...)
	for _, id := range s.ids {
		s.scope = append(s.scope, s.Graph.Var(id))
	}
	if s.numFactors++; s.numFactors > MaxFactors {
		return fmt.Errorf("%w: the limit is %d factors", ErrTooLarge, MaxFactors)
	}
	s.Graph.Add(f, s.scope...)
	s.origin.lines = binary.AppendUvarint(s.origin.lines, uint64(s.thread.CallFrame(1).Pos.Line))
	return s.Graph.Err()
}

// newVariable makes a variable that fits a port.
func (s *script) newVariable(name string, p factor.Port, states []string) (v graph.Var, err error) {
	switch {
	case s.numVars == MaxVariables:
		return v, fmt.Errorf("%w: the limit is %d variables", ErrTooLarge, MaxVariables)
	case states != nil:
		v = s.Graph.Categorical(name, states...)
	case p.States > 0:
		v = s.Graph.Discrete(name, p.States)
	default:
		v = s.Graph.Real(name, p.Dim)
	}
	if err = s.Graph.Err(); err != nil {
		if _, taken := s.Graph.Lookup(name); taken {
			err = fmt.Errorf(`%w: in a loop, number the names, as in "x[%%d]" %% t`, err)
		}
		return v, err
	}
	s.numVars++
	s.whole = append(s.whole, p.Integer || v.NumStates() > 0)
	return v, nil
}

// newReading makes an observed variable that the script cannot name.
func (s *script) newReading(kind string, value ...float64) (graph.Var, error) {
	v, err := s.newVariable(fmt.Sprintf("(%s %d)", kind, s.numVars), factor.Port{Dim: len(value)}, nil)
	s.Graph.Observe(v, value...)
	return v, cmp.Or(err, s.Graph.Err())
}

func checkDim(dim int) error {
	if dim > MaxDim {
		return fmt.Errorf("%w: %d dimensions: the limit for one variable is %d: make many variables in a loop", ErrTooLarge, dim, MaxDim)
	}
	return nil
}

// dim returns the dimension given in slot i, or 0.
func (a *arguments) dim(i int) (int, error) {
	if !a.given(i) {
		return 0, nil
	}
	var dim int
	if err := starlark.AsInt(a.values[i], &dim); err != nil || dim < 1 {
		return 0, a.fault(i, fmt.Errorf("got %.60s, want a positive whole number", a.values[i]))
	}
	return dim, checkDim(dim)
}

// distribution is normal(name, …, observed, dim) and its like.
func (s *script) distribution(kind string, f *family, name string, a *arguments) (starlark.Value, error) {
	n := len(f.slots)
	keyword, observed := a.keyword[n], a.values[n+1]
	var store [3]expr.Expr
	args := store[:n]
	dim, err := a.dim(n + 2)
	if err != nil {
		return nil, err
	}
	widest, err := f.expressions(args, a)
	if err != nil {
		return nil, err
	}
	if dim > 0 && dim != widest {
		if widest > 1 {
			return nil, fmt.Errorf("dim is %d, but its arguments have %d elements", dim, widest)
		}
		args[0], widest = expr.Add(args[0], expr.Vector(make([]float64, dim)...)), dim
	}
	built, err := s.shared(kind, keyword, func() factor.Factor { return f.build(keyword, slices.Clone(args)) }, args...)
	if err != nil {
		return nil, fmt.Errorf("variable %q: %w", name, err)
	}
	if list, ok := asList(observed); ok && widest == 1 && dim == 0 && list.Len() > 1 {
		return s.repeat(built, name, list)
	}
	return s.conditional(built, name, nil, observed)
}

// expressions converts a family's arguments, and returns the dimension they give a variable.
func (f *family) expressions(dst []expr.Expr, a *arguments) (dim int, err error) {
	for i := range dst {
		switch x := a.values[i+1]; {
		case x == nil:
			dst[i] = expr.Const(f.defaults[i-len(dst)+len(f.defaults)])
		case a.keyword[i+1] == "cov":
			var rows int
			if dst[i], rows, err = asArray(x); err == nil && max(rows*rows, 1) != dst[i].Dim() {
				err = errors.New("it must be a square matrix: for a list of variances, write var=")
			}
			dim = max(dim, rows)
		default:
			if dst[i], err = asVector(x); err == nil {
				dim = max(dim, dst[i].Dim())
			}
		}
		if err != nil {
			return 0, a.fault(i+1, err)
		}
	}
	return dim, checkDim(dim)
}

// conditional makes a variable of which f is the distribution, given the inputs in s.ids.
func (s *script) conditional(f factor.Factor, name string, states []string, observed starlark.Value) (starlark.Value, error) {
	v, err := s.newVariable(name, f.Ports()[0], states)
	if err == nil {
		err = s.add(f, v)
	}
	if err != nil {
		return nil, err
	}
	if observed != nil && observed != starlark.None {
		if err := s.observe(v, f, observed); err != nil {
			return nil, fmt.Errorf("observed: %w", err)
		}
	}
	return &term{v: v}, nil
}

// repeat makes name[0], name[1], …: one independent copy for each reading.
func (s *script) repeat(f factor.Factor, name string, readings starlark.Indexable) (starlark.Value, error) {
	copies := make([]starlark.Value, readings.Len())
	for i := range copies {
		var err error
		if copies[i], err = s.conditional(f, name+"["+strconv.Itoa(i)+"]", nil, readings.Index(i)); err != nil {
			return nil, fmt.Errorf("reading %d: %w", i, err)
		}
	}
	return starlark.NewList(copies), nil
}

// flat is flat(name, dim, observed).
func (s *script) flat(name string, a arguments) (starlark.Value, error) {
	dim, err := a.dim(1)
	if err != nil {
		return nil, err
	}
	f, err := s.shared("flat", strconv.Itoa(dim), func() factor.Factor { return factor.Prior(belief.NewFlat(max(dim, 1))) })
	if err != nil {
		return nil, err
	}
	return s.conditional(f, name, nil, a.values[2])
}

// derived is derived(name, expr).
func (s *script) derived(name string, a arguments) (starlark.Value, error) {
	const smallKey = 1 << 10
	e, _, err := asArray(a.values[1])
	if err == nil {
		err = checkDim(e.Dim())
	}
	if err != nil {
		return nil, err
	}
	f, err := s.shared("function", "", func() factor.Factor { return factor.Function(e) }, e)
	if err != nil {
		return nil, err
	}
	small := len(s.key) < smallKey && len(s.ids) <= 4
	result, err := s.conditional(f, name, nil, nil)
	if err == nil && small {
		// Later statements use the formula, so the variable is only a report
		// and no method has to move along its zero-noise constraint.
		result.(*term).e = e
	}
	return result, err
}

// between is between(expr, low, high).
func (s *script) between(a arguments) (starlark.Value, error) {
	var e [3]expr.Expr
	var given []expr.Expr
	var variant strings.Builder
	for i := range e {
		if i > 0 && !a.given(i) {
			continue
		}
		var err error
		if e[i], err = asVector(a.values[i]); err != nil {
			return nil, a.fault(i, err)
		}
		given = append(given, e[i])
		variant.WriteString(a.keyword[i])
	}
	return s.constrain("between", variant.String(), given, func(x expr.Expr) factor.Factor { return factor.Between(x, e[1], e[2]) })
}

// potential is potential(expr).
func (s *script) potential(a arguments) (starlark.Value, error) {
	e, _, err := asArray(a.values[0])
	if err != nil {
		return nil, err
	}
	return s.constrain("potential", "", []expr.Expr{e}, factor.Potential)
}

// constrain adds a factor on the inputs of es, which build makes of the first.
func (s *script) constrain(kind, variant string, es []expr.Expr, build func(expr.Expr) factor.Factor) (starlark.Value, error) {
	if s.key, s.ids = expr.Key(s.key[:0], s.ids, es...); len(s.ids) == 0 {
		// A factor needs a variable, though its value counts only in the evidence.
		zero, err := s.newReading(kind, 0)
		if err != nil {
			return nil, err
		}
		es[0] = expr.Add(es[0], expr.Arg(zero.Index(), 1))
	}
	f, err := s.shared(kind, variant, func() factor.Factor { return build(es[0]) }, es...)
	if err != nil {
		return nil, err
	}
	return starlark.None, s.add(f)
}
