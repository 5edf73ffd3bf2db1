// Package problem is the contract between the graph and its methods: a graph
// as flat arrays on the way in, and a solution on the way out.
//
// A method is a package with a function
//
//	func Plan(p *problem.Part, s *problem.Settings) (problem.Solver, error)
//
// that does whatever depends on structure alone.
package problem

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
)

// A Graph is a factor graph as flat arrays. Variables and nodes are numbered
// from 0 in the order they were made. A node is one use of a factor.
type Graph struct {
	Offset   []int32 // variable v has coordinates Offset[v] to Offset[v+1]; a discrete one has one
	States   []int32 // by variable: the number of states, or 0 when real
	Observed []bool  // by variable: clamped to its entry in Inputs.Values

	Factors []factor.Factor // the distinct factors
	Kind    []int32         // by node: its index in Factors
	Start   []int32         // node n's variables are Edges[Start[n]:Start[n+1]]
	Edges   []int32

	Labels
}

// Labels names what a Graph numbers.
type Labels interface {
	VarName(v int32) string
	StateNames(v int32) []string
}

// NumVars returns the number of variables, observed ones included.
func (g *Graph) NumVars() int { return len(g.States) }

// NumNodes returns the number of nodes.
func (g *Graph) NumNodes() int { return len(g.Kind) }

// Dim returns the number of coordinates of v.
func (g *Graph) Dim(v int32) int { return int(g.Offset[v+1] - g.Offset[v]) }

// Scope returns node n's variables in port order. Observed ones are included,
// and one variable may stand at several ports.
func (g *Graph) Scope(n int32) []int32 { return g.Edges[g.Start[n]:g.Start[n+1]] }

// Child returns the variable of which node n is a conditional distribution.
func (g *Graph) Child(n int32) (v int32, ok bool) {
	scope := g.Scope(n)
	_, ok = g.Factors[g.Kind[n]].(factor.Conditional)
	return scope[0], ok && !slices.Contains(scope[1:], scope[0])
}

// VarError returns kind, wrapped with the name of v and a reason.
func (g *Graph) VarError(v int32, kind error, format string, args ...any) error {
	return fmt.Errorf("%w: variable %q: %s", kind, g.VarName(v), fmt.Sprintf(format, args...))
}

// NodeError returns kind, wrapped with the name of node n and a reason.
func (g *Graph) NodeError(n int32, kind error, format string, args ...any) error {
	return fmt.Errorf("%w: factor %s: %s", kind, g.NodeName(n), fmt.Sprintf(format, args...))
}

// NodeName describes node n by its factor and variables: normal("y", "x").
func (g *Graph) NodeName(n int32) string {
	var names []string
	for _, v := range g.Scope(n) {
		names = append(names, g.VarName(v))
	}
	return Describe(g.Factors[g.Kind[n]], names)
}

// Describe names a factor on the named variables.
func Describe(f factor.Factor, vars []string) string {
	const shown = 4
	var quoted []string
	for _, name := range vars[:min(len(vars), shown)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(vars) > shown {
		quoted = append(quoted, "…")
	}
	return factor.Name(f) + "(" + strings.Join(quoted, ", ") + ")"
}

// A Part is what one method solves: unobserved variables, and every node that
// touches them. Each of those nodes has an unobserved variable. A part given
// to an exact or a loopy method may have many connected components, and
// variables with no node; one given to particles is connected.
type Part struct {
	*Graph
	Class Class
	Vars  []int32 // ascending
	Nodes []int32 // ascending
}

// Dims returns the number of coordinates of the part's variables.
func (p *Part) Dims() (dims int) {
	for _, v := range p.Vars {
		dims += p.Dim(v)
	}
	return dims
}

// HasPrior reports whether each of the part's variables has a distribution.
func (p *Part) HasPrior() bool {
	children := map[int32]bool{}
	for _, n := range p.Nodes {
		if v, ok := p.Child(n); ok && !p.Observed[v] {
			children[v] = true
		}
	}
	return len(children) == len(p.Vars)
}

// Inputs are what may change between runs of one plan. Which variables are
// observed does not.
type Inputs struct {
	Values  []float64       // by coordinate; meaningful where observed
	Factors []factor.Factor // Graph.Factors, with this run's parameters and priors
	// Changed lists the indices at which Factors differs from Graph.Factors.
	// A changed factor has the same ports and interfaces, but any numbers:
	// its zeros, its rank and its number of rows may all differ.
	Changed []int32
	Params  expr.Values // at which Factors stand
	*Settings
}

// Point appends the values at the coordinates of node n's variables, in port order.
func (g *Graph) Point(dst []float64, n int32, values []float64) []float64 {
	for _, v := range g.Scope(n) {
		dst = append(dst, values[g.Offset[v]:g.Offset[v+1]]...)
	}
	return dst
}

// Blame returns err, wrapped with the name of node n.
func (g *Graph) Blame(n int32, err error) error {
	return fmt.Errorf("factor %s: %w", g.NodeName(n), err)
}

// MarginalLen returns the length of what Solution.Marginal gives for v.
func (g *Graph) MarginalLen(v int32) int {
	if g.States[v] > 0 {
		return int(g.States[v])
	}
	return g.Dim(v) * (g.Dim(v) + 1)
}
