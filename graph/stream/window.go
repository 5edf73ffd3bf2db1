package stream

import (
	"slices"
	"sort"
)

// A reading is a [Reading] that has been checked.
type reading struct {
	time   float64
	sensor *sensor // nil for a time with no reading
	id     string
	values []float64
}

// An entry is a reading, and the belief given it and all that came before.
type entry struct {
	reading
	state
	logZ float64 // what the way here from the previous entry adds to the evidence
}

// A window is a ring of entries in order of time, and then of arrival. Entry 0
// is the base: all that has left the window, folded into one belief and one logZ.
// A place in the ring keeps its buffers, so a full ring allocates nothing.
type window struct {
	ring       []entry
	first, len int
	times      map[string]float64 // of the readings that have IDs
}

func (w *window) at(i int) *entry {
	if i += w.first; i >= len(w.ring) {
		i -= len(w.ring)
	}
	return &w.ring[i]
}

func (w *window) newest() *entry { return w.at(w.len - 1) }

// after returns the position of the first entry later than t, which is not before the base.
func (w *window) after(t float64) int {
	if t >= w.newest().time {
		return w.len
	}
	return sort.Search(w.len, func(i int) bool { return w.at(i).time > t })
}

// find returns the reading in the window that has r's identity, or nil.
func (w *window) find(r *reading) *reading {
	t := r.time
	if r.id != "" {
		var ok bool
		if t, ok = w.times[r.id]; !ok {
			return nil
		}
	}
	for i := w.after(t) - 1; i > 0 && w.at(i).time == t; i-- {
		if e := w.at(i); e.id == r.id && (r.id != "" || e.sensor == r.sensor) {
			return &e.reading
		}
	}
	return nil
}

// insert puts a copy of r at position i. The states from there on are stale.
func (w *window) insert(i int, r *reading) {
	if w.len == len(w.ring) {
		w.ring, w.first = slices.Concat(w.ring[w.first:], w.ring[:w.first], make([]entry, 1+w.len/4)), 0
	}
	for j := w.len; j > i; j-- {
		*w.at(j), *w.at(j - 1) = *w.at(j - 1), *w.at(j)
	}
	w.len++
	e := w.at(i)
	e.time, e.sensor, e.id, e.values = r.time, r.sensor, r.id, append(e.values[:0], r.values...)
	if r.id != "" {
		if w.times == nil {
			w.times = map[string]float64{}
		}
		w.times[r.id] = r.time
	}
}

// fold makes the last entry before t the base.
func (w *window) fold(t float64) {
	for w.len > 1 && w.at(1).time < t {
		w.foldFirst()
	}
}

// foldFirst makes entry 1 the base.
func (w *window) foldFirst() {
	e := w.at(1)
	e.logZ += w.at(0).logZ
	if e.id != "" {
		delete(w.times, e.id)
	}
	w.first, w.len = w.first+1, w.len-1
	if w.first == len(w.ring) {
		w.first = 0
	}
}

// logZ returns the sum over the entries from i on.
func (w *window) logZ(i int) (sum float64) {
	for ; i < w.len; i++ {
		sum += w.at(i).logZ
	}
	return sum
}
