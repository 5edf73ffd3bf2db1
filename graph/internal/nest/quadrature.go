package nest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/graph/internal/outer"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/tape"
)

// A local is a scalar coordinate that shares no term with another local, such as
// the effect of one group on its counts. Given the other coordinates, each is
// integrated by the trapezoid rule, whose error falls exponentially with the
// spacing (Trefethen and Weideman 2014). The rule is in t, where the local's
// whitened coordinate is z = 2·sinh(t/2), so it follows the local's posterior and reaches its tails.
const (
	ruleNodes   = 21
	ruleSpacing = 0.5
	// mostRuleError bounds the mean estimated error of the log-density, over the draws.
	mostRuleError = 0.02
	mostAround    = 8 // the outer coordinates for which weights beat chains on the locals too
)

// A quadrature is what a model keeps of its locals.
type quadrature struct {
	// twin has the locals whitened and sampled. Finding its mode tunes the sites, which the rule shares.
	twin  *nesting
	error node // an estimate of the rule's, in the log-density
}

// findLocals returns coordinates of which no two share a term, those with the fewest terms first.
func findLocals(g *tape.Graph, terms []term, leaves []node) (locals []node) {
	t := junction{g: g, leaves: leaves}
	topology, ok := t.topology(terms)
	if !ok {
		return nil
	}
	termsOf := make([][]int, len(leaves))
	for i := range terms {
		for _, v := range topology.Edges[topology.Start[i]:topology.Start[i+1]] {
			termsOf[v] = append(termsOf[v], i)
		}
	}
	order, taken := make([]int, len(leaves)), make([]bool, len(terms))
	for v := range order {
		order[v] = v
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(termsOf[a]), len(termsOf[b])) })
	for _, v := range order {
		if !slices.ContainsFunc(termsOf[v], func(i int) bool { return taken[i] }) {
			locals = append(locals, leaves[v])
			for _, i := range termsOf[v] {
				taken[i] = true
			}
		}
	}
	return locals
}

// withQuadrature returns m with the locals of a layer integrated out, or nil if too many coordinates would be left.
func (m *model) withQuadrature(terms []term, l layer, budget float64) (*model, error) {
	g := m.g
	locals := findLocals(g, terms, l.inexact)
	if left := len(m.coordinates) - len(locals); left == 0 || left > mostAround || len(locals) < 2 {
		return nil, nil
	}
	twin, err := m.withGaussians(terms, []layer{{leaves: locals, inexact: locals, whitens: true}}, true, budget)
	if twin == nil {
		return nil, err
	}
	q := twin.clone()
	q.gaussians, q.nesting = nil, append(slices.Clip(m.nesting), fmt.Sprintf("%d scalars integrated by quadrature", len(locals)))
	q.remove(locals)

	whitened := twin.gaussians[0].whitened
	t := &junction{g: g, leaves: g.Leaves(len(whitened)), states: slices.Repeat([]int32{ruleNodes}, len(whitened))}
	var onRule []definition
	for j, z := range whitened {
		place := func(index node) (z, logSlope node) {
			half := g.AddScaled(g.Const(-ruleSpacing*(ruleNodes-1)/4), ruleSpacing/2, index)
			up, down := g.Unary(tape.Exp, half), g.Unary(tape.Exp, g.Scale(-1, half))
			return g.Sub(up, down), g.Unary(tape.Log, g.Scale(ruleSpacing/2, g.Add(up, down)))
		}
		at, logWeight := place(t.leaves[j])
		drawn, _ := place(g.Sum(t.leaves[j], q.uniform(), g.Const(-0.5)))
		onRule, q.draws, q.density = append(onRule, definition{z, at}), append(q.draws, definition{z, drawn}), g.Add(q.density, logWeight)
	}
	if q.density, err = t.sum(split(g, rewriter(g, onRule).Of(q.density))); err != nil {
		return nil, nil // too large a rule is only no use
	}
	q.density = g.Add(q.density, g.Unary(tape.LogStep, g.Scale(-1, twin.gaussians[0].unresolved()))) // or the nodes would coincide
	t.draw(q)
	q.quadrature = &quadrature{twin: newNesting(twin), error: t.ruleError()}
	return q, nil
}

// ruleError adds the mass at each rule's ends to the square of its error at twice the spacing.
func (t *junction) ruleError() node {
	g, sum, probs := t.g, tape.Zero, t.marginals()
	for _, leaf := range t.leaves {
		coarse := tape.Zero
		for k, p := range probs[leaf] {
			coarse = g.AddScaled(coarse, math.Pow(-1, float64(k)), p)
		}
		sum = g.Sum(g.AddProduct(sum, coarse, coarse), probs[leaf][0], probs[leaf][ruleNodes-1])
	}
	return sum
}

// placeRule centres and scales the rule of a target that has one.
func (t *target) placeRule(ctx context.Context, settings outer.Settings) error {
	if t.quadrature == nil {
		return nil
	}
	twin := newTarget(t.quadrature.twin, t.in)
	if _, err := outer.New(ctx, twin, settings); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w: its locals have no mode", fault.ErrDegenerate))
	}
	t.numbers = twin.numbers
	return nil
}
