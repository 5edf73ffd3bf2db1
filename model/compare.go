package model

import (
	"errors"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/loupe/loupe/factor/expr"
)

var (
	errCompared = errors.New("a variable or param has no value while the script runs, so it cannot be compared or be a key: " +
		"use select(z, […]) to choose by a state, or between(x, low, high) to constrain it")
	errTested = errors.New("a variable has no value while the script runs, so it is neither true nor false: " +
		"use select(z, [if_false, if_true]) to choose by its state, or write z != None")
)

// compare is Starlark's comparison or test of membership, unless the answer depends on a variable's value.
func compare(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	switch op {
	case syntax.EQL, syntax.NEQ:
		same, err := equalNow(x, y, starlark.CompareLimit)
		return starlark.Bool(same == (op == syntax.EQL)), err
	case syntax.IN, syntax.NOT_IN:
		found, err := contains(y, x)
		return starlark.Bool(found == (op == syntax.IN)), err
	}
	if isTerm(x) || isTerm(y) {
		return nil, errCompared
	}
	ordered, err := starlark.Compare(op, listed(x), listed(y))
	return starlark.Bool(ordered), err
}

func isTerm(x starlark.Value) bool {
	_, ok := x.(*term)
	return ok
}

// equalNow is x == y, looking no more than depth deep. A term equals itself, and differs from None.
func equalNow(x, y starlark.Value, depth int) (bool, error) {
	if isTerm(x) || isTerm(y) {
		if x != y && x != starlark.None && y != starlark.None {
			return false, errCompared
		}
		return x == y, nil
	}
	x, y = listed(x), listed(y)
	if depth > 0 && x.Type() == y.Type() {
		switch x := x.(type) {
		case *starlark.List, starlark.Tuple:
			return equalItems(x.(starlark.Indexable), y.(starlark.Indexable), depth-1)
		case *starlark.Dict:
			return equalEntries(x, y.(*starlark.Dict), depth-1)
		}
	}
	return starlark.EqualDepth(x, y, depth)
}

func equalItems(x, y starlark.Indexable, depth int) (bool, error) {
	if x.Len() != y.Len() {
		return false, nil
	}
	for i := range x.Len() {
		same, err := equalNow(x.Index(i), y.Index(i), depth)
		if !same {
			return false, err
		}
	}
	return true, nil
}

func equalEntries(x, y *starlark.Dict, depth int) (bool, error) {
	if x.Len() != y.Len() {
		return false, nil
	}
	for key, value := range x.Entries() {
		other, found, err := y.Get(key)
		if !found {
			return false, err
		}
		same, err := equalNow(value, other, depth)
		if !same {
			return false, err
		}
	}
	return true, nil
}

// contains is x in container.
func contains(container, x starlark.Value) (bool, error) {
	switch list := container.(type) {
	case *starlark.List, starlark.Tuple, *rows:
		for item := range starlark.Elements(list.(starlark.Iterable)) {
			same, err := equalNow(x, item, starlark.CompareLimit)
			if same || err != nil {
				return same, err
			}
		}
		return false, nil
	case *term:
		return false, errCompared
	}
	_, err := x.Hash() // a dict would take this error for a missing key
	if errors.Is(err, errCompared) {
		return false, err
	}
	found, err := starlark.Binary(syntax.IN, x, container)
	return found == starlark.True, err
}

// A condition is one place where a script takes a value for true or false.
// A continuous variable is true, being almost surely not zero. One that may be
// zero is refused, unless the condition is telling it from None: it has met None
// before, and the code that it governs goes on to use the variable.
type condition struct {
	s       *script
	operand syntax.Expr
	scope   []syntax.Node

	metNone  bool
	accepted bool // as a test for None
}

// check returns its one argument, or an error if that has no truth yet.
func (c *condition) check(args starlark.Tuple) (starlark.Value, error) {
	x := args[0]
	c.metNone = c.metNone || x == starlark.None
	if c.accepted || !c.s.mayBeZero(x) {
		return x, nil
	}
	if !c.metNone || !c.usedAgain() {
		return nil, errTested
	}
	c.accepted = true
	return x, nil
}

// usedAgain reports whether the operand's first name appears a second time in the scope.
func (c *condition) usedAgain() bool {
	first := namesIn(c.operand)[0]
	mentions := slices.DeleteFunc(namesIn(c.scope...), func(name string) bool { return name != first })
	return len(mentions) > 1
}

func namesIn(nodes ...syntax.Node) (names []string) {
	for _, node := range nodes {
		syntax.Walk(node, func(n syntax.Node) bool {
			id, ok := n.(*syntax.Ident)
			if ok {
				names = append(names, id.Name)
			}
			return true
		})
	}
	return names
}

// mayBeZero reports whether x depends on a discrete variable or a count.
func (s *script) mayBeZero(x starlark.Value) bool {
	t, ok := x.(*term)
	if !ok {
		return false
	}
	_, ids := expr.Key(nil, nil, t.expr())
	return slices.ContainsFunc(ids, func(id int) bool { return s.whole[id] })
}

// truthTaker returns Starlark's bool, any or all, refusing values that have no truth yet.
func (s *script) truthTaker(name string) *starlark.Builtin {
	own := starlark.Universe[name].(*starlark.Builtin)
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		values := starlark.Iterable(args)
		if name != "bool" && len(args) == 1 {
			values, _ = args[0].(starlark.Iterable)
		}
		if values != nil {
			for x := range starlark.Elements(values) {
				if s.mayBeZero(x) {
					return nil, errTested
				}
			}
		}
		return own.CallInternal(thread, args, kwargs)
	})
}
