package model

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

type bifReader struct {
	bifTokens
	graph  *graph.Graph
	vars   []*bifVariable // by graph.Var.Index
	byName map[string]*bifVariable
	// postponed holds where the probability blocks start that came before one of their variables.
	postponed []int
}

type bifVariable struct {
	graph.Var
	index    map[string]int // of each state
	declared int            // where
	defined  int            // where its probability block is, or 0
	parents  []*bifVariable
}

// ReadBIF reads a Bayesian network in the Bayesian Interchange Format. A row of
// probabilities must sum to 1 within 0.01, and is then normalised.
func ReadBIF(r io.Reader) (*graph.Graph, error) {
	text, err := readNetworkText(r)
	if err != nil {
		return nil, err
	}
	b := &bifReader{bifTokens: bifTokens{text}, graph: graph.New(), byName: map[string]*bifVariable{}}
	// The format allows any text between blocks, and blocks of other kinds.
	for token := b.next(); token != ""; token = b.next() {
		switch token {
		case "variable":
			b.variable()
		case "probability":
			b.probability(true)
		case "{":
			b.skipBlock()
		}
	}
	for i := 0; i < len(b.postponed) && b.err == nil; i++ {
		b.at = b.postponed[i]
		b.probability(false)
	}
	if b.check(); b.err != nil {
		return nil, b.err
	}
	return b.graph, nil
}

// variable reads: NAME { type discrete [ N ] { STATES }; }
func (b *bifReader) variable() {
	v := &bifVariable{declared: b.start, index: map[string]int{}}
	words, _ := b.list(nil, "{")
	name := strings.Clone(strings.Join(words, " "))
	if name == "" {
		b.unexpected("{", "the name of a variable")
	}
	var states []string
	for token := b.next(); token != "}" && b.err == nil; token = b.next() {
		switch {
		case token == "property":
			b.skipProperty()
		case token == "type" && states == nil:
			states = b.states()
		case token != ";":
			b.unexpected(token, `one type, a property or "}"`)
		}
	}
	b.reserve(len(states))
	for i, state := range states {
		states[i], v.index[state] = strings.Clone(state), i
	}
	switch {
	case b.byName[name] != nil:
		b.failAt(v.declared, "variable %q is declared twice", name)
	case len(b.vars) == MaxVariables:
		b.failAt(v.declared, "%w: the limit is %d variables", ErrTooLarge, MaxVariables)
	}
	if v.Var = b.graph.Categorical(name, states...); b.graph.Err() != nil {
		b.failAt(v.declared, "%w", b.graph.Err())
	}
	b.vars, b.byName[name] = append(b.vars, v), v
}

func (b *bifReader) states() []string {
	kind := ""
	for token := b.next(); token != "{" && b.err == nil && len(kind) < 40; token = b.next() {
		kind += b.name(token, `"{"`)
	}
	size, discrete := strings.CutPrefix(kind, "discrete[")
	size, closed := strings.CutSuffix(size, "]")
	n, err := strconv.Atoi(size)
	if !discrete || !closed || err != nil {
		b.unexpected(kind, "a type such as discrete [ 2 ]")
	}
	states := b.names(nil, "}", n)
	if len(states) != n {
		b.fail("the type has %d states, but %d are listed", n, len(states))
	}
	return states
}

// probability reads: ( CHILD | PARENTS ) { ROWS }
func (b *bifReader) probability(mayPostpone bool) {
	start := b.at
	b.expect("(")
	names, phrases := b.list(nil, ")")
	if b.declared(phrases) {
		names = phrases
	}
	b.expect("{")
	if len(names) == 0 {
		b.failAt(start, "this probability block names no variable")
	}
	family, scope, seen := make([]*bifVariable, len(names)), make([]graph.Var, len(names)), map[string]bool{}
	for i, name := range names {
		switch family[i] = b.byName[name]; {
		case family[i] == nil && mayPostpone:
			b.postponed = append(b.postponed, start)
			b.skipBlock()
			return
		case family[i] == nil:
			b.failAt(start, "variable %q is not declared", name)
		case seen[name]:
			b.failAt(start, "variable %q is listed twice", name)
		default:
			scope[i], seen[name] = family[i].Var, true
		}
	}
	if b.err != nil {
		return
	}
	child, states := family[0], statesOf(scope)
	if child.defined > 0 {
		b.failAt(start, "variable %q has two probability blocks", names[0])
	}
	child.defined, child.parents = start, family[1:]
	if cells, ok := b.reserve(states...); ok {
		probs := b.rows(child, cells)
		if b.err == nil {
			b.graph.Add(factor.Categorical(expr.Vector(probs...), states[1:]...), scope...)
		}
	}
	if err := b.graph.Err(); err != nil {
		b.failAt(start, "%w", err)
	}
}

func (b *bifReader) declared(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return b.byName[name] == nil })
}

// rows reads the body of a probability block, and returns a row for each joint
// state of the parents. A labelled row comes before the table, and that before
// the default, in whatever order they are written.
func (b *bifReader) rows(child *bifVariable, cells int) []float64 {
	k := child.NumStates()
	probs, labelled := make([]float64, cells), make([]bool, cells/k)
	var table, fallback []float64
	var labels []string
	for token := b.next(); token != "}" && b.err == nil; token = b.next() {
		switch start := b.start; {
		case token == "(":
			labels = b.names(labels[:0], ")", len(child.parents))
			row := b.rowOf(child, labels)
			if labelled[row] {
				b.fail("this row is given twice")
			}
			labelled[row] = true
			b.normalise(b.numbers(probs[row*k:row*k], k), start)
		case token == "table" && table == nil:
			table = b.table(cells, k)
		case token == "default" && fallback == nil:
			fallback = b.numbers(nil, k)
			b.normalise(fallback, start)
		case token == "property":
			b.skipProperty()
		case token != ";":
			b.unexpected(token, `a row in parentheses, one table, one default, a property or "}"`)
		}
	}
	for row := 0; row < len(labelled) && b.err == nil; row++ {
		switch {
		case labelled[row]:
		case table != nil:
			copy(probs[row*k:], table[row*k:][:k])
		case fallback != nil:
			copy(probs[row*k:], fallback)
		default:
			b.failAt(child.defined, "variable %q has no probabilities for (%s), and no default", child.Name(), child.label(row))
		}
	}
	return probs
}

// table reads a whole table, in which the child runs slowest, and returns it by rows.
func (b *bifReader) table(cells, k int) []float64 {
	start, rows := b.start, cells/k
	listed := b.numbers(nil, cells)
	table := make([]float64, len(listed))
	for row := 0; row < rows && b.err == nil; row++ {
		for state := range k {
			table[row*k+state] = listed[state*rows+row]
		}
		b.normalise(table[row*k:][:k], start)
	}
	return table
}

func (b *bifReader) normalise(row []float64, start int) {
	sum := vec.Sum(row)
	if math.Abs(sum-1) > rowTolerance {
		b.failAt(start, "the probabilities %.4g sum to %.6g, not 1", row[:min(len(row), 10)], sum)
	}
	for i := range row {
		row[i] /= sum
	}
}

func (b *bifReader) rowOf(child *bifVariable, labels []string) (row int) {
	if len(labels) != len(child.parents) {
		b.fail("this row names %d states, but variable %q has %d parents", len(labels), child.Name(), len(child.parents))
		return 0
	}
	for i, parent := range child.parents {
		state, ok := parent.index[labels[i]]
		if !ok {
			b.fail("variable %q has no state %q", parent.Name(), labels[i])
		}
		row = row*len(parent.index) + state
	}
	return row
}

// label lists the parents' states in a row.
func (v *bifVariable) label(row int) string {
	labels := make([]string, len(v.parents))
	for i, parent := range slices.Backward(v.parents) {
		labels[i], row = parent.States()[row%len(parent.index)], row/len(parent.index)
	}
	return strings.Join(labels, ", ")
}

// check makes sure that the variables make a Bayesian network.
func (b *bifReader) check() {
	if len(b.vars) == 0 {
		b.failAt(0, "the file declares no variable: it is not in the Bayesian Interchange Format")
	}
	for _, v := range b.vars {
		if v.defined == 0 && b.err == nil {
			b.failAt(v.declared, "variable %q has no probability block", v.Name())
		}
	}
	// A depth-first search towards the roots, which meets its own path only on a cycle.
	visited, onPath := make([]int, len(b.vars)), make([]bool, len(b.vars))
	for _, first := range b.vars {
		for path := []*bifVariable{first}; len(path) > 0 && b.err == nil; {
			v := path[len(path)-1]
			i := v.Index()
			if onPath[i] = visited[i] < len(v.parents); !onPath[i] {
				path = path[:len(path)-1]
				continue
			}
			parent := v.parents[visited[i]]
			if visited[i]++; onPath[parent.Index()] {
				b.failAt(v.defined, "variable %q is its own ancestor, through %q", v.Name(), parent.Name())
			}
			path = append(path, parent)
		}
	}
}
