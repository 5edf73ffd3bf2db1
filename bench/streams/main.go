// Streams measures streams at default settings.
//
//	go run ./bench/streams
//
// It takes ten million steps of a (4,2) tracker at uneven times and checks the
// covariance on the way, weighs 50,000 such streams, times other models, and
// holds the errors of particle streams against exact answers.
//
//	go run ./bench/streams -ranges 1000
//	go run ./bench/streams -tracks 20
//
// hold against quadrature the updates by distances to beacons, and the beliefs of
// streams with sharp readings, outliers and curved steps.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/stream"
)

func main() {
	log.SetFlags(0)
	steps := flag.Int("steps", 10_000_000, "the length of the long run")
	streams := flag.Int("streams", 50_000, "the size of the fleet")
	runs := flag.Int("runs", 200, "the number of particle streams to check")
	ranges := flag.Int("ranges", 0, "only solve so many range problems with two beacons, and with three")
	tracks := flag.Int("tracks", 0, "only follow so many tracks of each kind")
	flag.Parse()
	switch {
	case *ranges > 0:
		reportRanges(*ranges)
		return
	case *tracks > 0:
		reportTracks(*tracks)
		return
	}
	if err := errors.Join(longRun(*steps), fleet(*streams, 0), fleet(*streams, 5), speeds(), calibration(*runs)); err != nil {
		log.Fatal(err)
	}
}

// A feeder adds made-up readings to one stream.
type feeder struct {
	*stream.Stream
	reading stream.Reading
	uneven  bool
	rng     *rand.Rand
}

func newFeeder(spec stream.Spec, values int) (*feeder, error) {
	model, err := stream.Compile(spec)
	if err != nil {
		return nil, err
	}
	f := &feeder{reading: stream.Reading{Value: make([]float64, values)}, uneven: spec.Process != nil, rng: rand.New(rand.NewPCG(1, 1))}
	f.Stream, err = model.Start(0)
	return f, err
}

func (f *feeder) feed(n int) error {
	for range n {
		if f.reading.Time++; f.uneven {
			f.reading.Time += 1.8 * (f.rng.Float64() - 0.5)
		}
		for i := range f.reading.Value {
			f.reading.Value[i] = f.rng.Float64()
		}
		if err := f.Add(f.reading); err != nil {
			return err
		}
	}
	return nil
}

func liveHeap() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

func longRun(steps int) error {
	const stretch = 1000
	f, err := newFeeder(integrators(4, 0), 2)
	if err != nil {
		return err
	}
	times, least := make([]time.Duration, max(1, steps/stretch)), math.Inf(1)
	var (
		moments []float64
		eigen   mat.EigenSym
	)
	before := liveHeap()
	for i := range times {
		began := time.Now()
		if err := f.feed(stretch); err != nil {
			return err
		}
		times[i] = time.Since(began) / stretch
		if moments, err = f.Marginal(moments[:0]); err != nil {
			return err
		}
		if !eigen.Factorize(mat.NewSymDense(4, moments[4:]), false) {
			return errors.New("the covariance has no eigenvalues")
		}
		least = min(least, eigen.RawValues()[0])
	}
	after := liveHeap()
	allocations := testing.AllocsPerRun(1, func() { err = cmp.Or(err, f.feed(100*stretch)) })
	slices.Sort(times)
	fmt.Printf("%d uneven (4,2) steps: median %v each; the heap grew by %.0f bytes; least eigenvalue %.3g; %.0f allocations in %d more\n",
		len(times)*stretch, times[len(times)/2], after-before, least, allocations, 100*stretch)
	return err
}

func fleet(n int, lag float64) error {
	model, err := stream.Compile(integrators(4, lag))
	if err != nil {
		return err
	}
	f := &feeder{reading: stream.Reading{Value: make([]float64, 2)}, uneven: true, rng: rand.New(rand.NewPCG(1, 1))}
	before := liveHeap()
	all := make([]*stream.Stream, n)
	for i := range all {
		if all[i], err = model.Start(0); err != nil {
			return err
		}
		f.Stream, f.reading.Time = all[i], 0
		if err := f.feed(30); err != nil {
			return err
		}
	}
	after := liveHeap()
	saved, err := all[0].MarshalBinary()
	runtime.KeepAlive(all)
	fmt.Printf("%d such streams with a lag of %v steps: %.0f bytes each, and %d saved\n", n, lag, (after-before)/float64(n), len(saved))
	return err
}

// speeds prints the best of many short stretches, which other work disturbs least.
func speeds() error {
	for _, c := range cases() {
		f, err := newFeeder(c.spec, c.values)
		if err != nil {
			return err
		}
		best := time.Duration(math.MaxInt64)
		for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
			began := time.Now()
			if err := f.feed(50); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			best = min(best, time.Since(began)/50)
		}
		fmt.Printf("%-36s %10v a reading\n", c.name, best)
	}
	return nil
}

// calibration prints the root mean square of particle streams' errors, in units
// of the standard errors that they report. It should be near 1.
func calibration(runs int) error {
	const steps, lag = 100, 10
	var squares [3]float64
	for seed := range runs {
		var estimates [2][3]float64
		var se [3]float64
		for i, method := range []graph.Method{graph.Exact, graph.Particles} {
			spec := level(method)
			spec.Seed, spec.Lag = uint64(seed), lag
			f, err := newFeeder(spec, 1)
			if err != nil {
				return err
			}
			f.rng = rand.New(rand.NewPCG(uint64(seed), 2))
			if estimates[i], se, err = f.estimates(steps, lag); err != nil {
				return err
			}
		}
		for k := range squares {
			z := (estimates[1][k] - estimates[0][k]) / se[k]
			squares[k] += z * z / float64(runs)
		}
	}
	fmt.Printf("%d particle streams of %d steps, error over reported error: filtered mean %.2f, mean %d steps back %.2f, log evidence %.2f\n",
		runs, steps, math.Sqrt(squares[0]), lag, math.Sqrt(squares[1]), math.Sqrt(squares[2]))
	return nil
}

// estimates feeds the stream, and returns its filtered mean, its smoothed mean and its evidence.
func (f *feeder) estimates(steps int, lag float64) (values, se [3]float64, err error) {
	if err := f.feed(steps); err != nil {
		return values, se, err
	}
	for k, t := range []float64{f.Now(), f.Now() - lag} {
		b, err := f.At(t)
		if err != nil {
			return values, se, err
		}
		mean, _, err := belief.Moments(b)
		if err != nil {
			return values, se, err
		}
		values[k] = mean[0]
		if sample, ok := b.(*belief.Sample); ok {
			se[k] = sample.MeanSE()[0]
		}
	}
	values[2], se[2], err = f.LogEvidence()
	return values, se, err
}
