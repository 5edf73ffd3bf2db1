package model

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
)

type uaiReader struct {
	networkText
	bayes bool // each table is the distribution of its scope's last variable
}

// ReadUAI reads a MARKOV or BAYES model in the format of the UAI inference
// competitions. Variables and their states are named 0, 1, …. The tables are
// taken as they stand, but under BAYES no row may sum to more than 1.
func ReadUAI(r io.Reader) (*graph.Graph, error) {
	text, err := readNetworkText(r)
	if err != nil {
		return nil, err
	}
	u := &uaiReader{networkText: text}
	kind := u.word()
	u.bayes = strings.EqualFold(kind, "BAYES")
	if !u.bayes && !strings.EqualFold(kind, "MARKOV") {
		u.unexpected(kind, "MARKOV or BAYES")
	}
	g := graph.New()
	vars := u.variables(g)
	for i, scope := range u.scopes(vars) {
		u.table(g, i, scope, vars)
	}
	if extra := u.word(); extra != "" {
		u.unexpected(extra, "the end of the file after the last table")
	}
	if u.err != nil {
		return nil, u.err
	}
	return g, nil
}

// word returns the next word, or "" at the end. A comment runs to the end of the
// line, from a # or from a c that stands alone.
func (u *uaiReader) word() string {
	for {
		for u.at < len(u.text) && u.text[u.at] <= ' ' {
			u.at++
		}
		for u.start = u.at; u.at < len(u.text) && u.text[u.at] > ' '; {
			u.at++
		}
		word := u.text[u.start:u.at]
		if word != "c" && !strings.HasPrefix(word, "#") {
			return word
		}
		u.skipPast("\n")
	}
}

// whole reads a whole number that is not negative.
func (u *uaiReader) whole(what string) int {
	word := u.word()
	n, err := strconv.Atoi(word)
	if err != nil || n < 0 {
		u.unexpected(word, what)
		return 0
	}
	return n
}

// count reads how many items follow. Each takes at least two bytes, so a file
// cannot ask for memory out of proportion to its length.
func (u *uaiReader) count(what string) int {
	n := u.whole("the number of " + what)
	if n > (len(u.text)-u.at)/2 {
		u.fail("the file is too short to hold %d %s", n, what)
		return 0
	}
	return n
}

func (u *uaiReader) variables(g *graph.Graph) (vars []graph.Var) {
	n := u.count("variables")
	switch {
	case n == 0:
		u.fail("the model has no variables")
	case n > MaxVariables:
		u.fail("%w: %d variables: the limit is %d", ErrTooLarge, n, MaxVariables)
	}
	for i := 0; i < n && u.err == nil; i++ {
		states := u.whole("a number of states")
		u.reserve(states)
		if vars = append(vars, g.Discrete(strconv.Itoa(i), states)); g.Err() != nil {
			u.fail("%w", g.Err())
		}
	}
	return vars
}

func (u *uaiReader) scopes(vars []graph.Var) (scopes [][]graph.Var) {
	fromAgrum := u.bayes
	for n := u.count("functions"); n > 0 && u.err == nil; n-- {
		var scope []graph.Var
		for k := u.count("variables in a scope"); k > 0 && u.err == nil; k-- {
			if v := u.whole("the index of a variable"); v < len(vars) {
				scope = append(scope, vars[v])
			} else {
				u.fail("there is no variable %d: they run from 0 to %d", v, len(vars)-1)
			}
		}
		scopes = append(scopes, scope)
		fromAgrum = fromAgrum && u.atAgrumChild()
	}
	if fromAgrum {
		reverseParents(scopes)
	}
	return scopes
}

func (u *uaiReader) table(g *graph.Graph, function int, scope, vars []graph.Var) {
	entries := u.count("entries in a table")
	start := u.start
	if !u.bayes {
		scope = u.commentedScope(scope)
	}
	states := statesOf(scope)
	cells, ok := u.reserve(states...)
	if !ok {
		return
	}
	if entries != cells {
		u.fail("function %d has %d entries, but its variables have %d joint states", function, entries, cells)
		return
	}
	values := make([]float64, cells)
	for i := 0; i < cells && u.err == nil; i++ {
		values[i] = u.weight(u.word())
	}
	if u.bayes && len(scope) > 0 {
		u.checkConditional(function, start, values, states[len(states)-1])
	}
	if len(scope) == 0 { // a constant: it scales any one variable
		scope, states = vars[:1], statesOf(vars[:1])
		cells, _ = u.reserve(states...)
		values = slices.Repeat(values, cells)
	}
	if g.Add(factor.Table(values, states...), scope...); g.Err() != nil {
		u.fail("%w", g.Err())
	}
}

func statesOf(vars []graph.Var) []int {
	states := make([]int, len(vars))
	for i, v := range vars {
		states[i] = v.NumStates()
	}
	return states
}

// ReadUAIEvidence reads a UAI evidence file, and returns the name of each
// observed variable's state by the variable's name.
//
// The file holds a count and then that many pairs of a variable and its state.
// In the older layout the number of such samples comes first, and must be 1.
func ReadUAIEvidence(r io.Reader) (map[string]string, error) {
	text, err := readNetworkText(r)
	if err != nil {
		return nil, err
	}
	u, words := &uaiReader{networkText: text}, 0
	for u.word() != "" {
		words++
	}
	evidence := map[string]string{}
	if words == 0 {
		return evidence, nil
	}
	u.at = 0
	pairs := u.whole("the number of observed variables")
	if words--; pairs == 1 && words%2 == 1 {
		pairs, words = u.whole("the number of observed variables"), words-1
	}
	if words%2 == 1 || pairs != words/2 {
		u.fail("expected %d pairs of a variable and its state, but %d numbers follow; a file may hold only one sample", pairs, words)
	}
	for ; pairs > 0 && u.err == nil; pairs-- {
		v, state := strconv.Itoa(u.whole("the index of a variable")), strconv.Itoa(u.whole("the index of a state"))
		if old, ok := evidence[v]; ok && old != state {
			u.fail("variable %s is observed as both %s and %s", v, old, state)
		}
		evidence[v] = state
	}
	if u.err != nil {
		return nil, u.err
	}
	return evidence, nil
}
