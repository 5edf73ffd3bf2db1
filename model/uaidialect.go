package model

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

// In a UAI table the scope's last variable runs fastest. Two libraries write
// tables in other orders. pyAgrum's comments give it away, and pgmpy's rows
// fail to sum to 1.
var (
	// In a BAYES file, pyAgrum ends every scope with its child's name. Its first parent runs fastest.
	agrumChild = regexp.MustCompile(`^   # \S`)
	// In a MARKOV file, it follows a table's length with the variables, fastest first.
	agrumOrder = regexp.MustCompile(`^ # \{(\d+(?:, \d+)*)\}`)
)

// atAgrumChild reports whether pyAgrum's comment follows the scope just read.
func (u *uaiReader) atAgrumChild() bool { return agrumChild.MatchString(u.text[u.at:]) }

// reverseParents turns pyAgrum's scopes into those that its tables follow.
func reverseParents(scopes [][]graph.Var) {
	for _, scope := range scopes {
		slices.Reverse(scope[:max(0, len(scope)-1)])
	}
}

// commentedScope returns the scope in the order of the table whose length was just read.
func (u *uaiReader) commentedScope(scope []graph.Var) []graph.Var {
	comment := agrumOrder.FindStringSubmatch(u.text[u.at:])
	if comment == nil {
		return scope
	}
	names := strings.Split(comment[1], ", ")
	ordered := slices.Clone(scope)
	slices.SortFunc(ordered, func(a, b graph.Var) int { return slices.Index(names, b.Name()) - slices.Index(names, a.Name()) })
	slices.Reverse(names)
	if !slices.EqualFunc(ordered, names, func(v graph.Var, name string) bool { return v.Name() == name }) {
		return scope // a comment about something else
	}
	return ordered
}

// checkConditional refuses a table that is not the distribution of a child with
// k states. Rows may sum to less than 1, as they do once readings are folded in.
func (u *uaiReader) checkConditional(function, start int, table []float64, k int) {
	high := 0.0
	for row := range slices.Chunk(table, k) {
		high = max(high, vec.Sum(row))
	}
	switch {
	case high <= 1+rowTolerance:
	case sumsToOneChildSlowest(table, k):
		u.failAt(start, "the rows of function %d sum to 1 only if its child runs slowest, as pgmpy writes it, and in a UAI file it runs fastest: save the network as BIF", function)
	default:
		u.failAt(start, "a row of function %d sums to %.6g, not 1: correct it or, to use the tables as they stand, write MARKOV for BAYES", function, high)
	}
}

func sumsToOneChildSlowest(table []float64, k int) bool {
	sums := make([]float64, len(table)/k)
	for i, p := range table {
		sums[i%len(sums)] += p
	}
	return !slices.ContainsFunc(sums, func(sum float64) bool { return math.Abs(sum-1) > rowTolerance })
}
