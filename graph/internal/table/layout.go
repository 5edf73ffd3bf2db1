package table

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
)

// given is the axis of a port whose variable is observed, or has only one state.
const given = -1

// A shape says how a node's ports become the axes of its table.
type shape struct {
	axis  []int32 // by port: its axis, which ports with one variable share, or given
	dims  []int   // by axis
	cells int
	// A Tabular factor has a row for each joint state of its given ports.
	selectors []selector
	rows      int
}

type selector struct{ port, states int32 }

// A layout is a factor in one shape. Its nodes share one bank of tables.
type layout struct {
	*shape
	kind int32
	node int32 // its first use
	next int32 // another layout of the same factor, or −1
	// nodes lists the uses of a Density that has given ports, each with its own row.
	nodes []int32
}

// A catalogue holds the tables of a part's nodes.
type catalogue struct {
	*problem.Part
	size    []int32 // by variable: its states, or 0 if it is given or outside the part
	layouts []layout
	banks   []bank  // by layout, for the graph's own factors; empty where they depend on readings
	first   []int32 // by factor: one of its layouts, or −1
	perRun  []int32 // the layouts that depend on readings
	numbers float64 // in all the banks

	shapes map[string]*shape
	key    []byte
}

// A use is a node's table: a row of a layout's bank.
type use struct {
	layout int32
	// A row that is negative depends on the readings. If on one alone, it is the
	// complement of that reading's coordinate.
	row int32
}

const fromReadings = math.MinInt32

func newCatalogue(p *problem.Part) *catalogue {
	c := &catalogue{Part: p, size: make([]int32, p.NumVars()), first: make([]int32, len(p.Factors)), shapes: map[string]*shape{}}
	c.layouts = make([]layout, 0, min(len(p.Factors), len(p.Nodes)))
	for _, v := range p.Vars {
		if p.States[v] > 1 {
			c.size[v] = p.States[v]
		}
	}
	for kind := range c.first {
		c.first[kind] = -1
	}
	return c
}

// add registers node n, whose ports lie on the given axes.
func (c *catalogue) add(n int32, axis []int32) use {
	kind := c.Kind[n]
	i := c.first[kind]
	for i >= 0 && !slices.Equal(c.layouts[i].axis, axis) {
		i = c.layouts[i].next
	}
	if i < 0 {
		i = c.addLayout(n, axis)
	}
	switch l := &c.layouts[i]; {
	case l.nodes != nil:
		l.nodes = append(l.nodes, n)
		c.numbers += 2 * float64(l.cells)
		return use{i, int32(len(l.nodes) - 1)}
	case len(l.selectors) == 1:
		return use{i, ^c.Offset[c.Scope(n)[l.selectors[0].port]]}
	case len(l.selectors) > 1:
		return use{i, fromReadings}
	}
	return use{i, 0}
}

func (c *catalogue) addLayout(n int32, axis []int32) int32 {
	i, kind := int32(len(c.layouts)), c.Kind[n]
	l := layout{shape: c.shapeOf(n, axis), kind: kind, node: n, next: c.first[kind]}
	if _, ok := c.Factors[kind].(factor.Tabular); !ok && slices.Contains(axis, given) {
		l.nodes, c.perRun = []int32{}, append(c.perRun, i)
	} else {
		c.numbers += float64(l.rows) * float64(l.cells)
	}
	c.layouts, c.first[kind] = append(c.layouts, l), i
	return i
}

func (c *catalogue) shapeOf(n int32, axis []int32) *shape {
	scope := c.Scope(n)
	c.key = c.key[:0]
	for port, v := range scope {
		c.key = binary.AppendUvarint(binary.AppendVarint(c.key, int64(axis[port])), uint64(c.States[v]))
	}
	if s := c.shapes[string(c.key)]; s != nil {
		return s
	}
	s := &shape{axis: slices.Clone(axis), dims: make([]int, slices.Max(axis)+1), cells: 1, rows: 1}
	for port, v := range scope {
		if k := c.States[v]; axis[port] != given {
			s.dims[axis[port]] = int(k)
		} else if k > 1 {
			s.selectors = append(s.selectors, selector{int32(port), k})
			s.rows *= int(k)
		}
	}
	for _, k := range s.dims {
		s.cells *= k
	}
	c.shapes[string(c.key)] = s
	return s
}

// rowOf returns the row of node n's table, given the readings.
func (c *catalogue) rowOf(n int32, u use, values []float64) int32 {
	if u.row >= 0 {
		return u.row
	}
	if u.row != fromReadings {
		return int32(values[^u.row])
	}
	row := int32(0)
	for _, s := range c.layouts[u.layout].selectors {
		row = row*s.states + int32(values[c.Offset[c.Edges[c.Start[n]+s.port]]])
	}
	return row
}

// appendOffsets appends the offset of each cell of a table, the last axis
// running fastest, when a step along axis a moves by strides[a].
func appendOffsets(dst, dims, strides []int) []int {
	start := len(dst)
	dst = append(dst, 0)
	for a, dim := range slices.Backward(dims) {
		n := len(dst) - start
		dst = slices.Grow(dst, n*(dim-1))[:start+n*dim]
		later := dst[start+n:]
		for i, offset := range dst[start:][:len(later)] {
			later[i] = offset + strides[a]
		}
	}
	return dst
}

// project adds a table on the variables from into dst, a table on the variables
// to. Any variable of to that is not in from has size 0 and takes no room.
func (c *catalogue) project(dst []float64, to []int32, table []float64, from []int32) {
	var room [2][8]int
	dims, strides := room[0][:0], room[1][:0]
	for _, v := range from {
		stride := 0
		for _, u := range to {
			stride *= max(int(c.size[u]), 1)
			if u == v {
				stride++
			}
		}
		dims, strides = append(dims, int(c.size[v])), append(strides, stride)
	}
	var offsets [256]int
	for i, at := range appendOffsets(offsets[:0], dims, strides) {
		dst[at] += table[i]
	}
}

func (c *catalogue) impossible(v int32) error {
	return c.VarError(v, fault.ErrContradiction, "none of its states is possible: the factors and the readings rule each other out")
}

func (c *catalogue) impossibleNode(n int32) error {
	return c.NodeError(n, fault.ErrContradiction, "it is zero in every state that its variables can take")
}
