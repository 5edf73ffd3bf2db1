package model

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.starlark.net/starlark"
)

// A dataValue is the table as a script sees it: a read-only dict of lists.
type dataValue struct {
	opaque
	s *script
}

var errNoData = errors.New("the script reads data, but was given none: pass --data FILE")

func (dataValue) Type() string           { return "data" }
func (dataValue) String() string         { return "data" }
func (v dataValue) Truth() starlark.Bool { return len(v.s.Data) > 0 }

func (v dataValue) names() starlark.Tuple {
	var names starlark.Tuple
	for _, d := range v.s.Data {
		for _, name := range d.Names() {
			names = append(names, starlark.String(name))
		}
	}
	return names
}

func (v dataValue) Iterate() starlark.Iterator { return v.names().Iterate() }

// Has serves "name" in data.
func (v dataValue) Has(key starlark.Value) (bool, error) {
	name, ok := key.(starlark.String)
	return ok && len(v.holders(string(name))) > 0, nil
}

// Get serves data["name"].
func (v dataValue) Get(key starlark.Value) (starlark.Value, bool, error) {
	name, ok := key.(starlark.String)
	if !ok {
		return nil, false, fmt.Errorf(`got data[%s], want a column's name, as in data["y"][%[1]s]`, key)
	}
	list, ok := v.s.columns[string(name)]
	if !ok {
		var err error
		list, err = v.column(string(name), false)
		if err != nil {
			return nil, false, err
		}
		v.s.columns[string(name)] = list
	}
	return list, true, nil
}

func (dataValue) AttrNames() []string { return []string{"keys", "text"} }

func (v dataValue) Attr(name string) (starlark.Value, error) {
	switch name {
	case "keys":
		return newBuiltin(name, nil, 0, func(arguments) (starlark.Value, error) { return starlark.NewList(v.names()), nil }), nil
	case "text":
		return newBuiltin(name, []string{"column"}, 1, func(a arguments) (starlark.Value, error) {
			column, err := a.text(0)
			if err != nil {
				return nil, err
			}
			key := "\x00" + column // no column's own name
			if v.s.columns[key] == nil {
				v.s.columns[key], err = v.column(column, true)
			}
			return v.s.columns[key], err
		}), nil
	}
	return nil, nil
}

// holders returns the tables that have a column.
func (v dataValue) holders(name string) []*Data {
	return slices.DeleteFunc(slices.Clone(v.s.Data), func(d *Data) bool { return d.named(name) == nil })
}

// find returns the one table that has a column.
func (v dataValue) find(name string) (*Data, *column, error) {
	tables := v.holders(name)
	switch {
	case len(v.s.Data) == 0:
		return nil, nil, errNoData
	case len(tables) > 1:
		return nil, nil, fmt.Errorf("both %s and %s have a column %q: rename one", tables[0].path, tables[1].path, name)
	case len(tables) == 1:
		v.s.used[tables[0]] = true
		c, err := tables[0].find(name)
		return tables[0], c, err
	}
	errs := make([]error, len(v.s.Data))
	for i, d := range v.s.Data {
		_, errs[i] = d.find(name)
	}
	return nil, nil, errors.Join(errs...)
}

// column returns a frozen list: of strings, of ints if all numbers are whole, or of floats.
func (v dataValue) column(name string, asText bool) (starlark.Value, error) {
	d, c, err := v.find(name)
	if err == nil {
		err = d.checkOrder(c)
	}
	if err == nil {
		err = checkItems(float64(d.rows))
	}
	if err != nil {
		return nil, err
	}
	cells := make([]starlark.Value, d.rows)
	x, err := d.parse(c)
	switch {
	case c.numbers == nil && (asText || (err != nil || !allWhole(x)) && d.isText(c)):
		for i := range cells {
			if s := c.cell(i); s != "" && (asText || !isMissingText(s)) {
				cells[i] = starlark.String(s)
			} else {
				cells[i] = starlark.None
			}
		}
	case err != nil:
		return nil, err
	default:
		fillNumbers(cells, x)
	}
	list := starlark.NewList(cells)
	list.Freeze()
	v.s.frozen[list] = true
	return list, nil
}

func fillNumbers(cells []starlark.Value, x []float64) {
	whole := allWhole(x)
	for i, value := range x {
		switch {
		case math.IsNaN(value):
			cells[i] = starlark.None
		case whole:
			cells[i] = starlark.MakeInt64(int64(value))
		default:
			cells[i] = starlark.Float(value)
		}
	}
}
