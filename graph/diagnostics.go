package graph

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/graph/internal/problem"
)

// An EvidenceKind says what the log evidence can be compared with.
type EvidenceKind string

// The kinds of evidence.
const (
	// Absolute evidence is the probability of the readings.
	Absolute EvidenceKind = "absolute"
	// Relative evidence has an arbitrary constant, from a flat prior or a paired
	// ratio. Compare it only between models that share those.
	Relative EvidenceKind = "relative"
	// Unavailable evidence could not be computed.
	Unavailable EvidenceKind = "unavailable"
)

// Diagnostics say how a result was obtained, and how far to trust it.
type Diagnostics struct {
	Methods   []Method // each one used, once
	Exact     bool     // every belief is exact
	Converged bool

	EvidenceKind  EvidenceKind
	LogEvidenceSE float64 // from Monte Carlo and from fitted ratios

	Warnings []string
	Parts    []PartDiagnostics
}

// PartDiagnostics describe one part of a graph.
type PartDiagnostics struct {
	Method    Method
	First     Var // its earliest variable
	Variables int
	Gaussian  bool // the beliefs about its real variables are Gaussians
	Converged bool

	Iterations int       // sweeps, site updates or tempering stages
	Trace      []float64 // by iteration: the estimated remaining error, or the ESS of particles

	Particles    int     // the number of draws; 0 when the method has none
	ESS, ParetoK float64 // the worst over all reweightings; after chains, the least ESS of any mean

	// Nesting says which variables were sampled, around which others that were eliminated.
	Nesting string
	// Tested says how a Gaussian approximation was tested against the joint density, if it was.
	Tested string
	Modes  int // the separate modes that the draws cover; 0 if none were looked for

	Chains      int     // 0 unless the method is HMC
	RHat        float64 // the greatest rank-normalised split R̂ of any sampled element
	Divergences int     // the trajectories, among the draws, whose integration failed
}

// Diagnostics returns the run's diagnostics.
func (r *Result) Diagnostics() Diagnostics {
	l := r.layout
	d := Diagnostics{Exact: len(r.predicted) == 0, Converged: true, EvidenceKind: Absolute}
	switch {
	case !r.hasEvidence:
		d.EvidenceKind = Unavailable
	case l.relative:
		d.EvidenceKind = Relative
	}
	use := func(m Method) {
		if !slices.Contains(d.Methods, m) {
			d.Methods = append(d.Methods, m)
		}
	}
	var heavy []int32
	for i, solution := range r.solutions {
		s, vars := solution.Summary(), l.Parts[i].Vars
		method := r.methods[i]
		use(method)
		d.Exact, d.Converged = d.Exact && s.Exact, d.Converged && s.Converged
		d.LogEvidenceSE = math.Hypot(d.LogEvidenceSE, s.LogZSE)
		d.Warnings, heavy = append(d.Warnings, s.Warnings...), append(heavy, s.Heavy...)
		d.Parts = append(d.Parts, PartDiagnostics{
			Method: method, First: Var{r.request.plan.graph, vars[0]}, Variables: len(vars), Converged: s.Converged,
			Gaussian:   !method.samples() && (method != Exact || l.Parts[i].Class == problem.Gaussian),
			Iterations: s.Iterations, Trace: slices.Clone(s.Trace), Particles: s.Particles, ESS: s.ESS, ParetoK: s.ParetoK,
			Nesting: s.Nesting, Tested: s.Tested, Modes: s.Modes, Chains: s.Chains, RHat: s.RHat, Divergences: s.Divergences,
		})
	}
	if len(r.solutions) == 0 {
		use(Exact)
	}
	if heavy = append(heavy, r.heavy...); len(heavy) > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("variable %q (%d in all) has tails too heavy for draws to give its mean and variance, "+
			"which may not exist: use its quantiles", r.layout.flat.VarName(heavy[0]), len(heavy)))
	}
	if len(r.predicted) > 0 {
		use(Particles)
	}
	return d
}

// An Accuracy says how well draws give the moments of one variable.
type Accuracy struct {
	SE   []float64 // the Monte Carlo error of each element's mean, or of each state's probability
	ESS  float64   // the least effective sample size among those
	RHat float64   // their greatest rank-normalised split R̂; 0 without chains
}

// Accuracy returns the Monte Carlo errors of v, or false if its belief does not
// rest on draws or its method does not know them.
func (r *Result) Accuracy(v Var) (Accuracy, bool) {
	if r.check(v) != nil {
		return Accuracy{}, false
	}
	assessor, ok := r.solution(v).(problem.Assessor)
	if !ok {
		if s, ok := r.Belief(v).(*belief.Sample); ok {
			return Accuracy{SE: s.MeanSE(), ESS: s.Diagnostics().ESS}, true
		}
		return Accuracy{}, false
	}
	a := Accuracy{SE: make([]float64, max(v.Dim(), v.NumStates())), ESS: math.Inf(1)}
	for d := range a.SE {
		one := assessor.Accuracy(v.id, d)
		a.SE[d], a.ESS, a.RHat = one.SE, min(a.ESS, one.ESS), max(a.RHat, one.RHat)
	}
	return a, true
}

// Part returns the position in [Diagnostics].Parts of the part that holds v. It
// is negative if there is none: v was observed, or predicted by draws.
func (r *Result) Part(v Var) int {
	if !r.request.plan.has(v) {
		return -1
	}
	return int(r.layout.Owner[v.id])
}
