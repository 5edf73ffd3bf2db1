package ep

import (
	"math"
	"slices"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A leaf is a coordinate x whose only sites are walls on x alone, such as the
// margin by which a match is won. Given all other coordinates it is
//
//	x ~ N(lead, variance), held to [low, high],
//
// where the lead is linear in those others, and none of them is a leaf. So it can
// be integrated out, which turns its wall into a smooth function of the lead,
// and it can be drawn after the rest.
type leaf struct {
	coordinate int
	node       int32 // in the whole: one of its walls
	low, high  float64
	lead       expr.Projection // on the model's coordinates
	variance   float64

	// The walls' stand-ins multiply to exp(logScale + shift·d − ½·precision·d²),
	// where d is x less its mean. They are scaled so that E[walls / stand-ins] = 1.
	logScale, shift, precision float64
}

// coordinatesOf appends the coordinates of the variables.
func (m *model) coordinatesOf(dst []int, vars []int32) []int {
	for _, v := range vars {
		for c := m.Offset[v]; c < m.Offset[v+1]; c++ {
			dst = append(dst, int(c))
		}
	}
	return dst
}

// wall returns the coordinate that site i holds to an interval, if that is all it does.
// Its group has the given coordinates.
func (r *run) wall(i int32, coordinates []int) (coordinate int, low, high float64, ok bool) {
	s := &r.sites[i]
	low, high, ok = s.Interval(r.bases[i])
	if !ok || len(s.Basis[0].Index) != 1 {
		return 0, 0, 0, false
	}
	c := s.Basis[0].Coef[0]
	return coordinates[s.Basis[0].Index[0]], min(low/c, high/c), max(low/c, high/c), true
}

// findLeaves returns the leaves, by ascending coordinate. logMeans is log E[site / stand-in], by site.
func (r *run) findLeaves(q gaussian, logMeans []float64) ([]leaf, error) {
	candidates := r.walledCoordinates(q, logMeans)
	if err := r.addLeads(candidates); err != nil {
		return nil, err
	}
	var leaves []leaf
	taken := make([]bool, len(candidates))
	for c, l := range candidates {
		if l == nil || !(l.variance > 0 && special.Finite(l.variance) && q.variances[c]*l.precision < 1) {
			continue
		}
		if !slices.ContainsFunc(l.lead.Index, func(parent int) bool { return taken[parent] }) {
			leaves, taken[c] = append(leaves, *l), true
		}
	}
	return leaves, nil
}

// walledCoordinates returns, by coordinate, a leaf with no lead yet, or nil if the
// coordinate has no wall or has a site of another kind.
func (r *run) walledCoordinates(q gaussian, logMeans []float64) []*leaf {
	candidates := make([]*leaf, len(q.means))
	var coordinates, others []int
	for i := range int32(len(r.sites)) {
		s := &r.sites[i]
		if i == r.units[s.unit].first {
			coordinates = r.coordinatesOf(coordinates[:0], r.Scope(s.unit))
		}
		c, low, high, ok := r.wall(i, coordinates)
		if !ok {
			for _, p := range s.Basis {
				for _, column := range p.Index {
					others = append(others, coordinates[column])
				}
			}
			continue
		}
		if candidates[c] == nil {
			candidates[c] = &leaf{coordinate: c, node: s.node, low: low, high: high}
		}
		l, g, coef := candidates[c], r.standIn(i, r.state), s.Basis[0].Coef[0]
		d := coef*q.means[c] - g.Centre[0]
		l.low, l.high = max(l.low, low), min(l.high, high)
		l.logScale += (g.Shift[0]-g.Precision[0]*d/2)*d + logMeans[i]
		l.shift += coef * (g.Shift[0] - g.Precision[0]*d)
		l.precision += coef * coef * g.Precision[0]
	}
	for _, t := range r.transitions {
		others = r.coordinatesOf(others, r.Scope(t.unit))
	}
	for _, c := range others {
		candidates[c] = nil
	}
	return candidates
}

// addLeads gives each candidate its conditional under the linear units. A row
// with no noise leaves it a variance of 0, and no row at all an infinite one.
func (r *run) addLeads(candidates []*leaf) error {
	w, precisions := r.workers[0], make([]float64, len(candidates))
	walled := func(c int) bool { return candidates[c] != nil }
	var coordinates []int
	for _, u := range r.Nodes {
		coordinates = r.coordinatesOf(coordinates[:0], r.Scope(u))
		if !r.units[u].isLinear() || !slices.ContainsFunc(coordinates, walled) {
			continue
		}
		if err := r.bind(w, u); err != nil {
			return err
		}
		coordinates = r.coordinatesOf(coordinates[:0], w.free)
		for j, c := range coordinates {
			if walled(c) {
				precisions[c] += candidates[c].addRows(&w.rows, j, coordinates)
			}
		}
	}
	for c, l := range candidates {
		if l == nil {
			continue
		}
		l.variance = 1 / precisions[c]
		l.lead.Offset *= l.variance
		for i := range l.lead.Coef {
			l.lead.Coef[i] *= l.variance
		}
	}
	return nil
}

// addRows adds to the lead the pull of rows whose column j is the leaf, and returns their precision on it.
func (l *leaf) addRows(rows *boundRows, j int, coordinates []int) (precision float64) {
	if len(rows.tilt) > 0 {
		l.lead.Offset += rows.tilt[j]
	}
	for i, variance := range rows.Var {
		a := rows.A[i*rows.N:][:rows.N]
		if a[j] == 0 {
			continue
		}
		gain := a[j] / variance
		precision += gain * a[j]
		l.lead.Offset += gain * rows.B[i]
		for k, coef := range a {
			if k != j && coef != 0 {
				l.lead.Index, l.lead.Coef = append(l.lead.Index, coordinates[k]), append(l.lead.Coef, -gain*coef)
			}
		}
	}
	return precision
}

// draw overwrites the leaf's column of a block with draws given the other columns.
func (l *leaf) draw(columnOf func(coordinate int) []float64, rng *vec.Rand) {
	x, sd := columnOf(l.coordinate), math.Sqrt(l.variance)
	vec.Fill(x, l.lead.Offset)
	for k, c := range l.lead.Index {
		vec.AddScaled(x, x, l.lead.Coef[k], columnOf(c))
	}
	for i, lead := range x {
		x[i] = truncated{lead, sd, l.low, l.high}.Quantile(rng.Float64())
	}
}

// marginal returns the leaf's cavity, held to its walls.
func (l *leaf) marginal(q gaussian) truncated {
	variance := 1 / (1/q.variances[l.coordinate] - l.precision)
	return truncated{q.means[l.coordinate] - l.shift*variance, math.Sqrt(variance), l.low, l.high}
}

// leadSpread returns the lead's standard deviation under q, and its correlation with the leaf.
func (l *leaf) leadSpread(q gaussian) (sd, correlation float64) {
	total, shrink := q.variances[l.coordinate], 1+l.precision*l.variance
	explained := max(total-l.variance/shrink, 0)
	return shrink * math.Sqrt(explained), math.Sqrt(explained / total)
}

// logRatio sets dst to the log of the walls over their stand-ins, each integrated
// over the leaf, at the given deviations of the lead from its mean.
func (l *leaf) logRatio(dst []float64, q gaussian, deviations []float64) {
	mean, v := q.means[l.coordinate], l.variance
	centre, shrink := l.lead.At(q.means)-mean, 1+l.precision*v
	constant := l.logScale - math.Log(shrink)/2 + l.shift*l.shift*v/(2*shrink)
	for i, d := range deviations {
		t := centre + d
		logMass, _, _ := special.Truncated(t, v, l.low-mean, l.high-mean)
		dst[i] = logMass - constant - (l.shift-l.precision*t/2)*t/shrink
	}
}
