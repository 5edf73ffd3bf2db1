package report

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/loupe/loupe/cmd/loupe/internal/outcome"
	"github.com/loupe/loupe/graph"
)

const (
	maxSteps    = 800  // across one chart
	maxReadings = 2500 // that are drawn one by one
	maxElements = 6    // of a vector
)

// A track is the members of a group that differ only in their last number.
type track struct {
	name string
	at   []entry // by ascending x
}

type entry struct {
	x float64
	v graph.Var
}

// tracks splits a group's variables, as far as they were observed or asked for.
func (r *run) tracks(g *group) []*track {
	var tracks []*track
	known := map[[2]string]*track{}
	for _, i := range g.members {
		v := r.Graph.Var(int(i))
		if !r.chosen[i] && v.Reading() == nil {
			continue
		}
		before, x, after, numbered := lastNumber(v.Name())
		t := known[[2]string{before, after}]
		if t == nil {
			if t = (&track{name: before}); numbered {
				t.name += "…" + after
			}
			known[[2]string{before, after}], tracks = t, append(tracks, t)
		}
		t.at = append(t.at, entry{x, v})
	}
	for _, t := range tracks {
		slices.SortStableFunc(t.at, func(a, b entry) int { return cmp.Compare(a.x, b.x) })
	}
	return tracks
}

// steps cuts a track into the stretches that are each drawn as one point, and
// returns a note if they hold more than one variable.
func (t *track) steps() (steps [][]entry, note string) {
	each := (len(t.at) + maxSteps - 1) / maxSteps
	if each > 1 {
		note = fmt.Sprintf("each step spans %s variables", count(each))
	}
	return slices.Collect(slices.Chunk(t.at, each)), note
}

func middle(step []entry) float64 { return (step[0].x + step[len(step)-1].x) / 2 }

// A ribbon is a series of intervals. It has a gap wherever nothing was inferred.
type ribbon struct {
	runs [][]interval
	open bool
}

// add appends the envelope of one step's intervals, about the mean of their means.
func (b *ribbon) add(x float64, step []interval) {
	if len(step) == 0 {
		b.open = false
		return
	}
	all := step[0]
	for k, s := range step {
		all.mean += (s.mean - all.mean) / float64(k+1)
		all.q = [4]float64{min(all.q[0], s.q[0]), min(all.q[1], s.q[1]), max(all.q[2], s.q[2]), max(all.q[3], s.q[3])}
	}
	if all.at = x; !b.open {
		b.runs, b.open = append(b.runs, nil), true
	}
	b.runs[len(b.runs)-1] = append(b.runs[len(b.runs)-1], all)
}

func (b *ribbon) draw(c chart) {
	var alone []interval
	for _, run := range b.runs {
		if len(run) < 3 {
			alone = append(alone, run...)
			continue
		}
		var mean plotter.XYs
		var q [4]plotter.XYs
		for _, s := range run {
			mean = append(mean, plotter.XY{X: s.at, Y: s.mean})
			for k := range q {
				q[k] = append(q[k], plotter.XY{X: s.at, Y: s.q[k]})
			}
		}
		c.band(q[0], q[3], tint(blue, 0.16))
		c.band(q[1], q[2], tint(blue, 0.22))
		c.line(mean, blue, 1.7)
	}
	c.whiskers(alone, func(at, value float64) plotter.XY { return plotter.XY{X: at, Y: value} })
}

var ribbonKeys = []key{{"line", blue, "mean"}, {"band", tint(blue, 0.35), "50%"}, {"band", tint(blue, 0.16), "90%"}}

// ribbons returns n ribbons along a track, from a function that appends a
// variable's n intervals. Particles are slow to summarise, so where a variable
// has them it stands for its whole step.
func (r *run) ribbons(t *track, n int, read func(dst []interval, v graph.Var) []interval) []ribbon {
	ribbons, columns := make([]ribbon, n), make([][]interval, n)
	steps, _ := t.steps()
	var one []interval
	for _, step := range steps {
		for _, e := range step {
			one = read(one[:0], e.v)
			for d, s := range one[:min(n, len(one))] {
				columns[d] = append(columns[d], s)
			}
			if len(one) > 0 && !r.p.Gaussian() {
				break
			}
		}
		for d := range ribbons {
			ribbons[d].add(middle(step), columns[d])
			columns[d] = columns[d][:0]
		}
	}
	return ribbons
}

// series draws each element of a real track, with the readings that measure it.
func (r *run) series(t *track, s size) {
	dim := t.at[0].v.Dim()
	r.omit("further elements of vectors", max(0, dim-maxElements))
	if dim > 1 && s == full {
		s = half
	}
	var signals []ribbon
	for d, b := range r.ribbons(t, min(dim, maxElements), r.intervals) {
		title, keys := label(t.name), ribbonKeys
		if dim > 1 {
			title += fmt.Sprintf(" element %d", d)
		}
		points, source := t.readings(d), "readings"
		switch overlaid := r.overlaid[element{r.groupOf[t.at[0].v.Index()], d}]; {
		case overlaid && b.runs == nil:
			continue
		case points == nil:
			points, source = r.measurements(t, d)
		case !overlaid && r.gauges != nil:
			if signals == nil {
				signals = r.signals(t)
			}
			if signals[d].runs != nil {
				b, keys = signals[d], slices.Concat([]key{{"line", blue, "without noise"}}, keys[1:])
			}
		}
		_, note := t.steps()
		if b.runs == nil {
			note, keys = "", nil
		}
		if points != nil {
			keys = slices.Concat([]key{{"dot", amber, source}}, keys)
		}
		c := t.newChart()
		c.readings(points)
		b.draw(c)
		r.add(c.figure(title, note, s, map[size]vg.Length{full: 270, half: 190, third: 150}[s], keys...))
	}
}

func (t *track) newChart() chart {
	c := newChart()
	if t.at[len(t.at)-1].x-t.at[0].x < 10 {
		c.X.Tick.Marker = wholeTicks{}
	}
	return c
}

// readings returns element d of the track's observed members.
func (t *track) readings(d int) (points plotter.XYs) {
	for _, e := range t.at {
		if y := e.v.Reading(); y != nil {
			points = append(points, plotter.XY{X: e.x, Y: y[d]})
		}
	}
	return points
}

// readings draws dots or, if they are too many, the range of each stretch of them.
func (c chart) readings(points plotter.XYs) {
	if len(points) <= maxReadings {
		c.dots(points, tint(amber, 0.85), vg.Length(max(2.8, min(5, 90/math.Sqrt(float64(len(points)+1))))))
		return
	}
	var ends plotter.XYs
	for step := range slices.Chunk(points, (len(points)+maxSteps-1)/maxSteps) {
		first, last, low, high := plotter.XYRange(step)
		ends = append(ends, plotter.XY{X: (first + last) / 2, Y: low}, plotter.XY{X: (first + last) / 2, Y: high})
	}
	c.strokes(ends, tint(amber, 0.22), 1.2)
}

var palette = []color.NRGBA{
	blue, {0x9c, 0xc3, 0xe8, 0xff}, {0x2f, 0x8f, 0x6b, 0xff}, {0xe8, 0xb3, 0x4a, 0xff},
	{0xb5, 0x48, 0x5d, 0xff}, {0x7a, 0x5f, 0xb0, 0xff}, {0x8a, 0xd0, 0xb5, 0xff}, {0xb8, 0xc0, 0xc9, 0xff},
}

// shares stacks the probabilities of a discrete track's states. States past the
// palette share its last colour.
func (r *run) shares(t *track, s size) {
	steps, note := t.steps()
	states := slices.MaxFunc(t.at, func(a, b entry) int { return a.v.NumStates() - b.v.NumStates() }).v.States()
	n := min(len(states), len(palette))
	edges := make([]plotter.XYs, n+1)
	for _, step := range steps {
		share := make([]float64, n+1)
		for _, e := range step {
			for k, p := range r.read(e.v).Probs {
				share[min(k+1, n)] += p / float64(len(step))
			}
		}
		y := 0.0
		for k := range edges {
			y += share[k]
			edges[k] = append(edges[k], plotter.XY{X: step[0].x - 0.5, Y: y}, plotter.XY{X: step[len(step)-1].x + 0.5, Y: y})
		}
	}
	c, keys := t.newChart(), make([]key, n)
	for k := range n {
		c.band(edges[k], edges[k+1], palette[k])
		keys[k] = key{"band", palette[k], label(states[k])}
	}
	if n < len(states) {
		keys[n-1].Text = "the others"
	}
	c.Y.Label.Text = "probability"
	r.add(c.figure(label(t.name), note, s, 170, keys...))
}

// read returns v's posterior, which lasts until the next call.
func (r *run) read(v graph.Var) *outcome.Posterior {
	if err := r.Read(&r.p, v); err != nil {
		r.err, r.p = cmp.Or(r.err, err), outcome.Posterior{Var: v}
	}
	return &r.p
}
