package outer

import (
	"errors"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

// An effort is one try at making chains behave. Each takes smaller steps than the last, after a longer warm-up.
type effort struct {
	acceptance  float64
	windows     []int
	divergences float64 // the share of transitions that may diverge
}

var efforts = []effort{
	{0.85, []int{20, 30, 50}, 0.002},
	{0.95, []int{100}, 0.003},
	{0.99, []int{200}, 0.005},
}

const (
	mostSampledModes = 12
	// At the default precision, an ensemble has so many multiply-adds, which take minutes, and iterations.
	mostWork, mostIterations = 2e12, 20_000
	// Once the bulk is precise, moments may take tailWork multiply-adds in
	// all, or twice the work so far. With heavy enough tails they would take for ever.
	tailWork = 1e10
)

// Hamiltonian runs No-U-Turn chains. Separate modes get chains of their own, and are weighed by their evidence.
func Hamiltonian(r *Run) (*Draws, error) {
	if r.unseen || len(r.modes) > mostSampledModes {
		return nil, failed("it has too many modes to sample them all")
	}
	draws, err := r.sampleModes(r.Precision)
	if err != nil || draws.Modes == 1 {
		return draws, err
	}
	if means, _ := shortfall(draws.Errors, r.Precision); means > 1 && means < 25 {
		draws, err = r.sampleModes(r.Precision / math.Sqrt(1.5*means))
	}
	if err != nil {
		return nil, err
	}
	if means, _ := shortfall(draws.Errors, r.Precision); means > 1 {
		return nil, failed("the weights of its %d modes are too uncertain", draws.Modes)
	}
	return draws, nil
}

// A basin is the draws of chains that agree with each other.
type basin struct {
	*Draws
	fit   *metric
	reach float64 // the squared distance under fit that all but a hundredth of the draws are within
}

func (r *Run) sampleModes(precision float64) (*Draws, error) {
	var basins []basin
	work := make([]float64, r.Dim())
	for _, m := range r.modes {
		visited := func(b basin) bool { return b.visits(m, work) }
		if slices.ContainsFunc(basins, visited) {
			continue
		}
		draws, err := r.sample(m, precision, basins)
		if errors.Is(err, fault.ErrDegenerate) && m.logMass < r.modes[0].logMass+negligible {
			continue // it was kept only for being far away
		}
		if err != nil || len(r.modes) == 1 {
			return draws, err
		}
		if draws == nil {
			continue
		}
		b := basin{Draws: draws, fit: fitMoments(draws.Points, nil, draws.ESS)}
		distances := make([]float64, len(b.Points))
		for i, x := range b.Points {
			distances[i] = b.fit.distance(x, work)
		}
		b.reach = quantileOf(distances, 0.99)
		fresh := true
		for _, other := range basins {
			const apart, same = 0.002, 0.15 // shares of draws that the other's Gaussian explains better
			switch overlap := (b.strays(other, work) + other.strays(b, work)) / 2; {
			case overlap > same:
				fresh = false
			case overlap > apart:
				return nil, failed("its modes are neither separate nor crossed freely")
			}
		}
		if fresh {
			basins = append(basins, b)
		}
	}
	if len(basins) == 1 {
		return basins[0].Draws, nil
	}
	return pool(basins)
}

// visits reports whether the basin's chains have been at a mode: some draw is as near to it as its own would be.
func (b basin) visits(m *mode, work []float64) bool {
	dim, near := float64(len(work)), 0
	for _, x := range b.Points {
		if m.distance(x, work) < dim {
			near++
		}
	}
	return near >= 20 && b.fit.distance(m.centre, work) < b.reach
}

// holds reports whether a point is within the reach of some basin's draws.
func holds(basins []basin, point []float64) bool {
	work := make([]float64, len(point))
	return slices.ContainsFunc(basins, func(b basin) bool { return b.fit.distance(point, work) < b.reach })
}

func (b basin) strays(other basin, work []float64) (share float64) {
	bias := 2 * (other.fit.logVolume() - b.fit.logVolume())
	for _, x := range b.Points {
		if other.fit.distance(x, work)+bias < b.fit.distance(x, work) {
			share += 1 / float64(len(b.Points))
		}
	}
	return share
}

// pool weighs separate basins by their evidence, whose error joins that of each mean.
func pool(basins []basin) (*Draws, error) {
	all := &Draws{Modes: len(basins), HasEvidence: true, ParetoK: math.Inf(-1), Stages: basins[0].Stages, Values: make([][]float64, len(basins[0].Values))}
	shares := make([]float64, len(basins))
	for k, b := range basins {
		if shares[k] = b.LogZ; !b.HasEvidence {
			return nil, failed("it has %d separate modes, and no evidence by which to weigh them", len(basins))
		}
	}
	all.LogZ = vec.LogSumExp(shares)
	smc.Normalise(shares, shares)
	for k, b := range basins {
		all.Points = append(all.Points, b.Points...)
		all.Weights = append(all.Weights, slices.Repeat([]float64{shares[k] / float64(len(b.Points))}, len(b.Points))...)
		all.LogZSE, all.RHat = math.Hypot(all.LogZSE, shares[k]*b.LogZSE), max(all.RHat, b.RHat)
		all.Chains, all.Divergences = all.Chains+b.Chains, all.Divergences+b.Divergences
		for v, row := range b.Values {
			all.Values[v] = append(all.Values[v], row...)
		}
	}
	all.Errors = weightedErrors(all.Values, all.Weights)
	for v := range all.Errors {
		e := &all.Errors[v]
		e.MeanSE = 0
		for k, b := range basins {
			own := b.Errors[v]
			e.MeanSE, e.RHat = math.Hypot(e.MeanSE, shares[k]*math.Hypot(own.MeanSE, b.LogZSE*(own.Mean-e.Mean))), max(e.RHat, own.RHat)
		}
		if e.MeanSE > 0 {
			e.ESS = e.SD * e.SD / (e.MeanSE * e.MeanSE)
		}
		e.bulkESS = e.ESS
	}
	all.ESS = leastESS(all.Errors, len(all.Points))
	return all, nil
}

// sample runs chains from a mode until they are precise, with more effort each time they misbehave.
// It returns no draws if they all leave for known basins while they warm up.
func (r *Run) sample(m *mode, precision float64, known []basin) (*Draws, error) {
	e, err := r.newEnsemble(m, efforts[0].acceptance)
	if err != nil {
		return nil, err
	}
	for _, effort := range efforts {
		e.acceptance = effort.acceptance
		if err := e.warmUp(effort.windows...); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(e.chains, func(c *chain) bool { return !holds(known, c.point) }) {
			return nil, nil
		}
		var draws *Draws
		var retry bool
		if draws, retry, err = e.sample(precision, effort.divergences); !retry {
			return draws, err
		}
	}
	return nil, err
}

// sample draws until the diagnostics pass. With an error, it says whether more effort might help.
func (e *ensemble) sample(precision, divergences float64) (draws *Draws, retry bool, err error) {
	const trial, fewest, patience, mostGrowth = 40, 160, 1000, 3 // iterations a chain; and their growth between checks
	const antithetic = 0.6                                       // the share of draws that are effective when all mix at once
	scale := DefaultPrecision * DefaultPrecision / (precision * precision)
	var s stretch
	var stages []float64
	var allowance float64 // of work, for the moments
	for n := trial; ; {
		if err := e.checkSize(n * chains); err != nil {
			return nil, false, err
		}
		e.report("sampling", s.len()*chains, n*chains)
		before, added := e.work, n+n%2-s.len()
		if err := e.advance(&s, added, false); err != nil {
			return nil, false, err
		}
		n = s.len()
		// Two spare divergences keep chance from failing a short run.
		if float64(s.divergences) > divergences*float64(n*chains)+2 {
			return nil, true, failed("%d of %d Hamiltonian trajectories diverged", s.divergences, n*chains)
		}
		draws = e.summarise(&s)
		stages = append(stages, draws.ESS)
		if n == trial {
			if draws.ESS > antithetic*float64(n*chains) {
				e.shorten()
			}
			n = max(2*trial, int(fewest*scale))
			continue
		}

		needed, wanted := shortfall(draws.Errors, precision)
		if needed <= 1 && allowance == 0 {
			allowance = min(max(tailWork*scale, 2*e.work), 8*e.work)
			if len(e.modes) == 1 && len(heavyTails(draws)) > 0 {
				allowance /= 2 // the umbrella takes as much again
			}
		}
		repeat := (e.work - before) / float64(added) * float64(n) // the work of as many draws again
		if allowance > 0 {
			wanted = min(wanted, 0.8+(allowance-e.work)/repeat)
		}
		if max(needed, wanted) <= 1 {
			draws.RHat = addRHats(draws.Errors, draws.Values, chains)
			needed = (draws.RHat - 1) / (rHatLimit(len(draws.Values)) - 1)
		}
		if max(needed, wanted) <= 1 {
			draws.Stages = stages
			return draws, false, e.finish(draws, &s)
		}
		tooLong := needed*float64(n) > mostIterations*max(scale, 1) || e.work+(needed-1)*repeat > mostWork*max(scale, 1)
		if spent := e.work > mostWork/8; needed > 1 && tooLong && (n >= patience || spent) {
			return nil, !spent && e.acceptance == efforts[0].acceptance,
				failed("Hamiltonian chains mix too slowly: %d draws are worth %.0f", n*chains, draws.ESS)
		}
		if allowance == 0 {
			wanted = min(wanted, 1.5*needed)
		}
		n = int(float64(n) * min(max(1.1*needed, 1.1*wanted, 1.2), mostGrowth))
	}
}

func (e *ensemble) summarise(s *stretch) *Draws {
	draws := &Draws{Points: slices.Concat(s.points[:]...), Modes: 1, Chains: chains, Divergences: s.divergences, ParetoK: math.Inf(-1)}
	draws.Values = e.Report(draws.Points)
	draws.Errors = chainErrors(draws.Values, chains)
	draws.ESS = leastESS(draws.Errors, len(draws.Points))
	return draws
}

// rHatLimit is 1.01, but for so many values that the greatest would pass it by chance.
func rHatLimit(values int) float64 {
	const many = 200
	if values > many {
		return 1.02
	}
	return 1.01
}

// finish checks where the chains met an undefined density, and adds the evidence and the tails.
func (e *ensemble) finish(draws *Draws, s *stretch) error {
	const rare = 0.002 // a share of the trajectories that no edge with mass would stop
	if edges := slices.Concat(s.edges[:]...); float64(len(edges)) > rare*float64(len(draws.Points)) {
		if err := e.checkEdges(edges[:min(len(edges), mostEdges)], slices.Concat(s.logP[:]...)); err != nil {
			return err
		}
	}
	if err := e.bridge(draws, s); err != nil || len(e.modes) > 1 {
		return err
	}
	return e.coverTails(draws, s.len())
}
