package model

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// rows is enumerate or zip of data columns. Those never change, so their tuples
// can be made one at a time; Starlark's own would hold them all, at 80 bytes a row.
type rows struct {
	opaque
	columns  []starlark.Indexable
	numbered bool
	n        int
}

// lazily returns Starlark's enumerate or zip, but for data columns alone.
func (s *script) lazily(name string) *starlark.Builtin {
	eager := starlark.Universe[name].(*starlark.Builtin)
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		r := &rows{numbered: name == "enumerate", n: MaxItems}
		if len(args) == 0 || len(kwargs) > 0 || r.numbered && len(args) > 1 || slices.ContainsFunc(args, s.mayChange) {
			return eager.CallInternal(thread, args, kwargs)
		}
		for _, arg := range args {
			r.columns, r.n = append(r.columns, arg.(starlark.Indexable)), min(r.n, starlark.Len(arg))
		}
		return r, nil
	})
}

func (s *script) mayChange(x starlark.Value) bool {
	switch x := x.(type) {
	case *rows:
		return false
	case *starlark.List:
		return !s.frozen[x]
	}
	return true
}

// listed returns x, but rows as the list that they stand for.
func listed(x starlark.Value) starlark.Value {
	r, ok := x.(*rows)
	if !ok {
		return x
	}
	return r.Slice(0, r.n, 1)
}

func (r *rows) Binary(op syntax.Token, y starlark.Value, side starlark.Side) (starlark.Value, error) {
	if side == starlark.Left {
		return starlark.Binary(op, listed(r), y)
	}
	return starlark.Binary(op, y, listed(r))
}

func (r *rows) Type() string               { return "rows" }
func (r *rows) String() string             { return listed(r).String() }
func (r *rows) Len() int                   { return r.n }
func (r *rows) Iterate() starlark.Iterator { return &elements{of: r} }

func (r *rows) Index(i int) starlark.Value {
	if r.numbered {
		return starlark.Tuple{starlark.MakeInt(i), r.columns[0].Index(i)}
	}
	row := make(starlark.Tuple, len(r.columns))
	for j, column := range r.columns {
		row[j] = column.Index(i)
	}
	return row
}

func (r *rows) Slice(start, end, step int) starlark.Value {
	var items []starlark.Value
	for i := start; (end-i)*step > 0; i += step {
		items = append(items, r.Index(i))
	}
	return starlark.NewList(items)
}
