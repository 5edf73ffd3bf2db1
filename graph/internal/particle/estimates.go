package particle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

const (
	// maxDisagreement is the mean divergence, in nats, from the posterior to its
	// variants' at which they are two standard deviations away.
	maxDisagreement = 2
	coverPoints     = 1024 // how many draws of the posterior a fit is asked about
)

// tolerated returns the disagreement that is allowed among so many fitted nodes.
// Many uses of a fit repeat one error, which a few variants cannot pin down, so
// it must then be smaller than the posterior's own spread.
func tolerated(uses int) float64 { return maxDisagreement * min(1, max(0.1, 50/float64(uses))) }

// defaultParticles returns fewer than usual for a form with many fitted nodes or
// locals. Those are costly, and a fit's own error is larger than that of sampling.
func (f *form) defaultParticles() int {
	const fewest, evaluations, localsPerFit = 2048, 1 << 21, 8
	nodes, _ := f.fitted()
	return min(smc.DefaultParticles, max(fewest, evaluations/max(len(nodes), len(f.inner)/localsPerFit, 1)))
}

func (n *net) hasEstimates() bool {
	return slices.ContainsFunc(n.nodes, func(nd node) bool { return nd.estimated != nil })
}

// fitted returns the nodes that have variants, and the most that any has.
func (n *net) fitted() (nodes []int32, variants int) {
	for i := range n.nodes {
		if count := len(n.nodes[i].variants); count > 0 {
			nodes, variants = append(nodes, int32(i)), max(variants, count)
		}
	}
	return nodes, variants
}

// checkCover asks each fit whether it has seen data like the frame's n points.
func (f *frame) checkCover(n int) error {
	for i := range f.nodes {
		nd := &f.nodes[i]
		if nd.estimated == nil {
			continue
		}
		err := nd.estimated.Covers(f.gather(nd.ports, n), nil)
		if err != nil {
			return f.uncovered(nd, err)
		}
	}
	return nil
}

// uncovered makes a fit's complaint an ErrDegenerate that names its node.
func (n *net) uncovered(nd *node, complaint error) error {
	err := n.graph.Blame(nd.id, complaint)
	if errors.Is(err, fault.ErrDegenerate) {
		return err
	}
	return fmt.Errorf("%w: %w", fault.ErrDegenerate, err)
}

// draws returns a model that looks at coverPoints draws of the cloud.
func (c *cloud) draws() *model {
	m := c.form.newModel(c.values)
	m.x = belief.NewBlock(len(c.x), coverPoints)
	gatherRows(m.x, c.x, c.pick(coverPoints, vec.NewRand(0, 0)))
	return m
}

func (n *net) swamped(nodes []int32) error {
	return n.nodeError(&n.nodes[nodes[0]], fault.ErrDegenerate,
		"the error of its fit, over %d uses of fitted factors, swamps the posterior: more simulations are needed", len(nodes))
}

// estimationError returns the spread of the variants' log evidence.
func estimationError(logZs []float64) float64 {
	if len(logZs) < 2 {
		return 0
	}
	return stat.StdDev(logZs, nil)
}

// allowForEstimates makes the cloud the even mixture of its variants' posteriors,
// and adds the spread of their evidence to its error.
func (c *cloud) allowForEstimates(ctx context.Context) error {
	if !c.form.hasEstimates() {
		return nil
	}
	err := c.draws().checkCover(coverPoints)
	if err == nil {
		err = c.checkPriorCover(ctx)
	}
	nodes, count := c.form.fitted()
	if err != nil || count == 0 {
		return err
	}
	shifts, err := c.shifts(ctx, nodes, count)
	if err != nil {
		return err
	}
	pooled, w := make([]float64, len(c.w)), make([]float64, len(c.w))
	logZs, disagreement := make([]float64, count), 0.0
	for k, shift := range shifts {
		vec.Add(w, c.logW, shift)
		logZs[k] = smc.Normalise(w, w) - c.result.LogZ
		disagreement += (logZs[k] - vec.Dot(c.w, shift)) / float64(count)
		vec.AddScaled(pooled, pooled, 1/float64(count), w)
	}
	if !(disagreement <= tolerated(len(nodes))) || 1/vec.Dot(pooled, pooled) < min(smc.EnoughAtoms, c.diagnostics.ESS/4) {
		return c.form.swamped(nodes)
	}
	vec.Log(pooled, pooled)
	c.setWeights(pooled)
	c.pooled, c.diagnostics = true, smc.Worse(c.diagnostics, smc.Diagnose(pooled))
	c.logZSE = math.Hypot(c.logZSE, estimationError(logZs))
	return nil
}

// shifts returns, by variant and point, the log of the variant's density over
// the cloud's.
func (c *cloud) shifts(ctx context.Context, nodes []int32, count int) ([][]float64, error) {
	shifts := belief.NewBlock(count, len(c.w))
	errs := make([]error, len(c.w)/smc.BlockSize+1)
	c.eachBlock(func(m *model, lo, hi int) {
		main := make([]float64, hi-lo)
		for _, i := range nodes {
			if ctx.Err() != nil {
				return
			}
			m.weigh(main, i, none)
			for k, shift := range shifts {
				m.weigh(shift[lo:hi], i, k)
			}
		}
		errs[lo/smc.BlockSize] = m.close(main)
		for _, shift := range shifts {
			vec.Sub(shift[lo:hi], shift[lo:hi], main)
		}
	})
	return shifts, cmp.Or(append(errs, ctx.Err())...)
}
