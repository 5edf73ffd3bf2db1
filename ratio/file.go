package ratio

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/loupe/loupe/internal/atomicfile"
	"github.com/loupe/loupe/internal/codec"
	"github.com/loupe/loupe/internal/nn"
)

// A file holds, in a checksummed envelope: the dimensions, the names, the links,
// the extent and the diagnostics. Numbers keep all their bits.
const fileKind, fileVersion = "ratio", 1

// Save writes f to a file.
func (f *Fitted) Save(path string) error {
	data, err := f.MarshalBinary()
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(path, data)
}

// Load reads a file that [Fitted.Save] wrote, in this or an earlier version.
func Load(path string) (*Fitted, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := new(Fitted)
	if err := f.UnmarshalBinary(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// MarshalBinary returns the contents of f's file. A ratio from [Check] holds
// someone else's function, and fails with [ErrUnsupported].
func (f *Fitted) MarshalBinary() ([]byte, error) {
	if err := usable(f); err != nil {
		return nil, err
	}
	w := codec.NewWriter(fileKind, fileVersion)
	w.Int(f.dim)
	w.Int(f.thetaDim)
	writeList(w, f.names, w.Text)
	w.Int(len(f.links))
	for _, l := range f.links {
		if err := l.write(w); err != nil {
			return nil, err
		}
	}
	if w.Bool(f.extent != nil); f.extent != nil {
		f.extent.write(w)
	}
	f.diagnostics.write(w)
	return w.Finish(), nil
}

// UnmarshalBinary sets f from the contents of a file.
func (f *Fitted) UnmarshalBinary(data []byte) error {
	envelope, err := codec.NewReader(data, fileKind, fileVersion)
	if err != nil {
		return err
	}
	r := reader{envelope, envelope.Len(1)}
	loaded := Fitted{dim: r.dim, thetaDim: r.Int(), names: readList(r, r.Text)}
	r.require(loaded.thetaDim >= 0 && loaded.thetaDim < r.dim, "θ leaves no room for x")
	r.require(len(loaded.names) == 0 || len(loaded.names) == r.dim, "the names do not match the columns")
	loaded.links = readList(r, r.link)
	r.require(len(loaded.links) == 1 || len(loaded.links) > 1 &&
		!slices.ContainsFunc(loaded.links, func(l link) bool { return len(l.variants) == 0 }), "a model is missing")
	if r.Bool() {
		loaded.extent = r.extent()
	}
	loaded.diagnostics = r.diagnostics()
	if err := r.Close(); err != nil {
		return err
	}
	loaded.assemble()
	*f = loaded
	return nil
}

// A reader reads the parts of a ratio on dim coordinates.
type reader struct {
	*codec.Reader
	dim int
}

func (r reader) require(ok bool, otherwise string) {
	if !ok {
		r.Fail(errors.New(otherwise))
	}
}

// floats reads n finite numbers. It returns zeros after a failure.
func (r reader) floats(n int) []float64 {
	x := r.Floats()
	r.require(len(x) == n && !slices.ContainsFunc(x, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }),
		"some numbers are missing or not finite")
	if r.Err() != nil {
		return make([]float64, n)
	}
	return x
}

func writeList[T any](w *codec.Writer, items []T, write func(T)) {
	w.Int(len(items))
	for _, item := range items {
		write(item)
	}
}

func readList[T any](r reader, read func() T) (items []T) {
	for n := r.Len(1); len(items) < n && r.Err() == nil; {
		items = append(items, read())
	}
	return items
}

func (s scaler) write(w *codec.Writer) {
	writeList(w, s, func(a axis) { w.Floats([]float64{a.pivot, a.knee, a.centre, a.gain}) })
}

func (r reader) scaler() scaler {
	s := readList(r, func() axis {
		v := r.floats(4)
		return axis{v[0], v[1], v[2], v[3]}
	})
	r.require(len(s) == r.dim, "the scales do not match the columns")
	return s
}

func (l link) write(w *codec.Writer) error {
	switch m := l.model.(type) {
	case polynomial:
		w.Text("polynomial")
		m.scaler.write(w)
		writeList(w, append([]Ratio{m}, l.variants...), func(v Ratio) {
			w.Int(v.(polynomial).degree)
			w.Floats(v.(polynomial).coefficients)
		})
	case blend:
		w.Text("networks")
		m.scaler.write(w)
		shape := m.nets[0].Shape
		writeList(w, shape.Hidden, w.Int)
		w.Int(int(shape.Units))
		w.Int(shape.Split)
		w.Int(shape.Rank)
		writeList(w, m.nets, func(n *nn.Net) { w.Floats32(n.Weights()) })
	default:
		return fmt.Errorf("%w: a checked ratio holds a function, so it cannot be saved", ErrUnsupported)
	}
	return nil
}

func (r reader) link() link {
	kind, s := r.Text(), r.scaler()
	if kind == "networks" {
		return r.networks(s)
	}
	r.require(kind == "polynomial", fmt.Sprintf("unknown model %q", kind))
	bases := map[int]*basis{}
	all := readList(r, func() Ratio {
		degree := r.Int()
		if r.require(degree >= 0 && degree <= 3 && basisSize(r.dim, degree) <= maxBasis, "a polynomial is too large"); r.Err() != nil {
			return nil
		}
		if bases[degree] == nil {
			bases[degree] = newBasis(s, degree)
		}
		return polynomial{bases[degree], r.floats(bases[degree].size())}
	})
	if r.require(len(all) > 0, "a polynomial is missing"); r.Err() != nil {
		return link{}
	}
	return link{all[0], all[1:]}
}

func (r reader) networks(s scaler) link {
	shape := nn.Shape{Inputs: r.dim, Hidden: readList(r, r.Int), Units: nn.Units(r.Int()), Split: r.Int(), Rank: r.Int()}
	nets := readList(r, func() *nn.Net {
		net, err := nn.FromWeights(shape, r.Floats32())
		r.Fail(err)
		return net
	})
	if r.require(len(nets) == 1 || len(nets) > 0 && len(nets)%folds == 0, "an ensemble is incomplete"); r.Err() != nil {
		return link{}
	}
	return networkLink(blend{s, nets})
}

func (e *extent) write(w *codec.Writer) {
	e.cube.write(w)
	w.Floats(e.low)
	w.Floats(e.high)
	w.Floats32(e.landmarks)
	w.Float(e.radius)
	w.Float(e.margin)
}

func (r reader) extent() *extent {
	e := &extent{
		cube: r.scaler(), low: r.floats(r.dim), high: r.floats(r.dim),
		landmarks: r.Floats32(), radius: r.Float(), margin: r.Float(),
	}
	r.require(r.dim > 0 && len(e.landmarks)%r.dim == 0, "the landmarks do not match the columns")
	return e
}

// numbers lists d's single numbers, in the file's order.
func (d *Diagnostics) numbers() []*float64 {
	return []*float64{
		&d.N, &d.Loss, &d.LossSE, &d.MeanRatio, &d.MeanRatioSE, &d.KL, &d.KLSE, &d.Error,
		&d.Calibration.PValue, &d.Calibration.Misfit, &d.TwoSample.PValue, &d.TwoSample.Misfit,
	}
}

func (d Diagnostics) write(w *codec.Writer) {
	w.Text(d.Model)
	for _, v := range d.numbers() {
		w.Float(*v)
	}
	w.Bool(d.Calibration.Failed)
	w.Bool(d.TwoSample.Failed)
	writeList(w, d.Bins, func(b Bin) { w.Floats([]float64{b.Predicted, b.Observed, b.Weight}) })
	writeList(w, d.History, func(e Epoch) { w.Floats([]float64{e.Training, e.HeldOut}) })
	writeList(w, d.Warnings, w.Text)
}

func (r reader) diagnostics() Diagnostics {
	d := Diagnostics{Model: r.Text()}
	for _, v := range d.numbers() {
		*v = r.Float()
	}
	d.Calibration.Failed, d.TwoSample.Failed = r.Bool(), r.Bool()
	d.Bins = readList(r, func() Bin {
		v := r.floats(3)
		return Bin{v[0], v[1], v[2]}
	})
	d.History = readList(r, func() Epoch {
		v := r.floats(2)
		return Epoch{v[0], v[1]}
	})
	d.Warnings = readList(r, r.Text)
	return d
}
