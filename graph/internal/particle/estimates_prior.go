package particle

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/vec"
)

// checkPriorCover asks each fit that has a range about its prior: the belief that
// the net gives when the fitted nodes are left out.
func (c *cloud) checkPriorCover(ctx context.Context) error {
	ranged := c.form.ranged(c.values)
	if len(ranged) == 0 {
		return nil
	}
	rest := c.form.withoutEstimates()
	solver := static{[]attempt{{newForm(rest, false), c.samples}, {newForm(rest, true), c.samples}}}
	settings := problem.Settings{Particles: 4 * coverPoints, Budget: math.MaxInt64}
	prior, err := solver.sample(ctx, &problem.Inputs{Values: c.values, Settings: &settings})
	if errors.Is(err, fault.ErrImproper) {
		return c.form.uncovered(ranged[0], c.form.coversFlat(ranged[0], c.values))
	}
	if err != nil {
		return err
	}
	draws := prior.draws()
	for _, nd := range ranged {
		err := nd.Factor.(factor.Ranged).CoversPrior(draws.gather(nd.ports, coverPoints), nil)
		if err != nil {
			return c.form.uncovered(nd, err)
		}
	}
	return nil
}

// ranged returns the nodes whose fits would refuse some prior.
func (f *form) ranged(values []float64) (nodes []*node) {
	refuses := map[*kind]bool{}
	for i := range f.nodes {
		nd := &f.nodes[i]
		if _, ok := nd.Factor.(factor.Ranged); !ok {
			continue
		}
		if _, asked := refuses[nd.kind]; !asked {
			refuses[nd.kind] = f.coversFlat(nd, values) != nil
		}
		if refuses[nd.kind] {
			nodes = append(nodes, nd)
		}
	}
	return nodes
}

// coversFlat asks a ranged node about a flat prior, whose mass is at infinity.
func (f *form) coversFlat(nd *node, values []float64) error {
	m := f.newModel(values)
	m.x = belief.NewBlock(f.columns, 1)
	for _, row := range m.x {
		row[0] = math.Inf(1)
	}
	return nd.Factor.(factor.Ranged).CoversPrior(m.gather(nd.ports, 1), nil)
}

// withoutEstimates returns the net with a constant in the place of each fitted node.
func (n *net) withoutEstimates() *net {
	rest := *n
	rest.nodes = slices.Clone(n.nodes)
	for i := range rest.nodes {
		if nd := &rest.nodes[i]; nd.estimated != nil && !nd.owns {
			nd.kind = newKind(unit(nd.Ports()))
		}
	}
	return &rest
}

// A unit is the factor 1 on some ports.
type unit []factor.Port

func (u unit) Ports() []factor.Port                  { return u }
func (unit) LogDensity(dst []float64, _ [][]float64) { vec.Fill(dst, 0) }
