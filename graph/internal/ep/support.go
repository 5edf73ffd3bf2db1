package ep

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/points"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

const (
	// outOfReach is the distance, in standard deviations, of a bound that no draw will cross.
	outOfReach = 8
	// sampleSize is the number of draws that stand for a belief with no closed form.
	sampleSize = 20_000
	// maxRedraws bounds the rounds of rejection. The test lets each keep three quarters.
	maxRedraws = 200
)

// A supported solution is a tested one, held to where the joint density is positive.
// A leaf has its exact conditional given the other variables. Those others are q,
// less the little of it that lies outside.
type supported struct {
	*solution
	leaves    []*leaf     // by coordinate; nil for the others
	marginals []truncated // by coordinate
	// guards lists the whole's nodes that may be zero where q has mass, under their first free variable.
	guards map[int32][]int32
	// corrections holds the measured error of each deviation or tail that was near its limit.
	corrections map[aspect]float64
}

func (sol *solution) withSupport(res *residual, q gaussian, leaves []leaf, corrections map[aspect]float64) *supported {
	s := &supported{
		solution: sol, leaves: make([]*leaf, len(q.means)), marginals: make([]truncated, len(q.means)),
		guards: map[int32][]int32{}, corrections: corrections,
	}
	for c, mean := range q.means {
		s.marginals[c] = truncated{mean, math.Sqrt(q.variances[c] + sol.spread(c)), math.Inf(-1), math.Inf(1)}
	}
	for i := range leaves {
		l := &leaves[i]
		t := l.marginal(q)
		// A shift of the cavity moves the mean by the ratio of their variances.
		gain := t.sd * t.sd / q.variances[l.coordinate]
		t.sd = math.Sqrt(t.sd*t.sd + gain*gain*sol.spread(l.coordinate))
		s.leaves[l.coordinate], s.marginals[l.coordinate] = l, t
	}
	for _, p := range res.pieces[len(leaves):] {
		if s.bound(p.node) || p.table == nil {
			s.guard(p.node)
		}
	}
	return s
}

// spread returns the variance that the variants of fitted factors add to a coordinate.
func (sol *solution) spread(coordinate int) (variance float64) {
	for _, shift := range sol.shifts {
		variance += shift[coordinate] * shift[coordinate] / float64(len(sol.shifts))
	}
	return variance
}

// bound narrows the marginals to the box of the whole's node n, and reports whether any of it is within reach.
func (s *supported) bound(n int32) (near bool) {
	f, ok := s.whole.Factors[s.whole.Kind[n]].(factor.Bounded)
	v := rank(s.vars, s.whole.Scope(n)[0])
	if !ok || s.Observed[v] {
		return false
	}
	low, high := f.Bounds()
	for d := range low {
		t := &s.marginals[int(s.Offset[v])+d]
		if low[d] > t.centre-outOfReach*t.sd {
			t.low, near = max(t.low, low[d]), true
		}
		if high[d] < t.centre+outOfReach*t.sd {
			t.high, near = min(t.high, high[d]), true
		}
	}
	return near
}

func (s *supported) guard(n int32) {
	scope := s.whole.Scope(n)
	v := scope[slices.IndexFunc(scope, func(v int32) bool { return !s.whole.Observed[v] })]
	// The sites of one node come together.
	if list := s.guards[v]; len(list) == 0 || list[len(list)-1] != n {
		s.guards[v] = append(list, n)
	}
}

// span returns the range of coordinates of the whole's variable v.
func (s *supported) span(v int32) (first, end int) {
	v = rank(s.vars, v)
	return int(s.Offset[v]), int(s.Offset[v+1])
}

// Quantile implements problem.Quantiler. A corrected tail is stretched about the
// centre, to where the test found it.
func (s *supported) Quantile(v int32, d int, p float64) float64 {
	const z95 = 1.6448536269514722
	first, _ := s.span(v)
	t := s.marginals[first+d]
	if s.leaves[first+d] != nil {
		return t.Quantile(p)
	}
	tail := aspect{first + d, statLower}
	if p > 0.5 {
		tail.stat = statUpper
	}
	z := mathext.NormalQuantile(p) * (1 + s.corrections[tail]/z95)
	if !t.isCut() {
		return t.centre + t.sd*z
	}
	return t.Quantile(distuv.UnitNormal.CDF(z))
}

// Marginal gives a leaf the moments of its truncated normal, and corrects deviations.
// It keeps the correlations.
func (s *supported) Marginal(dst []float64, v int32) {
	s.solution.Marginal(dst, v)
	first, end := s.span(v)
	n := end - first
	mean, cov := moments(dst).split(n)
	for i, l := range s.leaves[first:end] {
		stretch := 1 + s.corrections[aspect{first + i, statSD}]
		if l != nil {
			_, m, variance := s.marginals[first+i].moments()
			mean[i], stretch = m, math.Sqrt(variance/cov[i*n+i])
		}
		for j := range n {
			cov[i*n+j] *= stretch
			cov[j*n+i] *= stretch
		}
	}
}

// isCut reports whether some coordinate of the whole's variable v has a bound.
func (s *supported) isCut(v int32) bool {
	first, end := s.span(v)
	return slices.ContainsFunc(s.marginals[first:end], truncated.isCut)
}

func (s *supported) Belief(v int32) belief.Belief {
	b, err := s.Joint([]int32{v})
	if err != nil {
		return s.solution.Belief(v)
	}
	return b
}

// Joint is Gaussian if no variable has a bound, a truncated normal for one scalar
// that has, and otherwise a sample.
func (s *supported) Joint(vars []int32) (belief.Belief, error) {
	dim := width(s.whole.Graph, vars)
	switch cut := slices.ContainsFunc(vars, s.isCut); {
	case !cut && dim == 1:
		var x [2]float64
		s.Marginal(x[:], vars[0])
		return belief.GaussianFromMoments(x[:1], x[1:]), nil
	case !cut && len(vars) == 1:
		return s.solution.Belief(vars[0]), nil
	case !cut:
		return s.solution.Joint(vars)
	case dim == 1:
		first, _ := s.span(vars[0])
		return belief.FromDistuv(s.marginals[first])
	}
	x := points.New(dim, sampleSize)
	if err := s.Draw(x, vars, vec.NewRand(s.in.Seed, numCrews+restarts)); err != nil {
		return nil, err
	}
	return belief.NewSample(x, nil)
}

// Draw rejects each draw at which a factor on the drawn variables is zero.
func (s *supported) Draw(dst [][]float64, vars []int32, rng *vec.Rand) error {
	if len(dst) == 0 {
		return nil
	}
	all, columns := s.withParents(vars)
	var guards []int32
	for _, v := range all {
		for _, n := range s.guards[v] {
			if s.covers(columns, n) {
				guards = append(guards, n)
			}
		}
	}
	dim, wanted := width(s.whole.Graph, all), len(dst[0])
	if len(guards) == 0 && dim == len(dst) {
		return s.drawAll(dst, all, columns, rng)
	}
	for filled, round := 0, 0; filled < wanted; round++ {
		if round == maxRedraws {
			return s.doubtAt(guards[0], "it or another factor is zero at nearly every draw")
		}
		x := points.New(dim, wanted-filled)
		if err := s.drawAll(x, all, columns, rng); err != nil {
			return err
		}
		for _, i := range s.inside(x, columns, guards) {
			for d, column := range dst {
				column[filled] = x[d][i]
			}
			filled++
		}
	}
	return nil
}

// withParents returns the variables and then those on which their leaves depend,
// with the first column of each in a block of them all.
func (s *supported) withParents(vars []int32) (all []int32, columns map[int32]int) {
	columns = make(map[int32]int, len(vars))
	next := 0
	add := func(v int32) {
		if _, ok := columns[v]; !ok {
			all, columns[v] = append(all, v), next
			next += s.whole.Dim(v)
		}
	}
	for _, v := range vars {
		add(v)
	}
	for _, v := range vars {
		for _, l := range s.leavesOf(v) {
			for _, c := range l.lead.Index {
				add(s.vars[s.variableOf(c)])
			}
		}
	}
	return all, columns
}

func (s *supported) leavesOf(v int32) (leaves []*leaf) {
	first, end := s.span(v)
	for _, l := range s.leaves[first:end] {
		if l != nil {
			leaves = append(leaves, l)
		}
	}
	return leaves
}

// covers reports whether every free variable of the whole's node n has a column.
func (s *supported) covers(columns map[int32]int, n int32) bool {
	return !slices.ContainsFunc(s.whole.Scope(n), func(v int32) bool {
		_, drawn := columns[v]
		return !drawn && !s.whole.Observed[v]
	})
}

// drawAll draws the variables from q, and then each leaf whose parents are among them from its conditional.
func (s *supported) drawAll(x [][]float64, vars []int32, columns map[int32]int, rng *vec.Rand) error {
	if err := s.solution.Draw(x, vars, rng); err != nil {
		return err
	}
	columnOf := func(coordinate int) []float64 {
		v := s.variableOf(coordinate)
		first, ok := columns[s.vars[v]]
		if !ok {
			return nil
		}
		return x[first+coordinate-int(s.Offset[v])]
	}
	for _, v := range vars {
		for _, l := range s.leavesOf(v) {
			if !slices.ContainsFunc(l.lead.Index, func(c int) bool { return columnOf(c) == nil }) {
				l.draw(columnOf, rng)
			}
		}
	}
	return nil
}

// inside returns the points of x at which all the guards are positive.
func (s *supported) inside(x [][]float64, columns map[int32]int, guards []int32) (kept []int) {
	n := len(x[0])
	total, logF := make([]float64, n), make([]float64, n)
	var ports [][]float64
	var readings []float64
	for _, node := range guards {
		ports, readings = ports[:0], dense.Zeros(readings, n*width(s.whole.Graph, s.whole.Scope(node)))
		for _, v := range s.whole.Scope(node) {
			if !s.whole.Observed[v] {
				ports = append(ports, x[columns[v]:][:s.whole.Dim(v)]...)
				continue
			}
			first, end := s.span(v)
			for _, value := range s.in.Values[first:end] {
				column := readings[len(ports)*n:][:n]
				vec.Fill(column, value)
				ports = append(ports, column)
			}
		}
		f, _ := factor.DensityOf(s.whole.Factors[s.whole.Kind[node]])
		f.LogDensity(logF, ports)
		vec.Add(total, total, logF)
	}
	for i, log := range total {
		if special.Finite(log) {
			kept = append(kept, i)
		}
	}
	return kept
}
