package loupebeam

import (
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/loupe/loupe/divergence"
)

func init() {
	register.Combiner3[*divergence.Accumulator, []float64, divergence.Summary](&summarizeFn{})
	register.Function1x1(emptyShard)
}

// Summarise reduces a PCollection<[]float64>, of log-weights in shards of any
// size, to a PCollection<divergence.Summary> of one element. That equals
// [divergence.Summarise] of them all, to rounding. Where that returns an error, as
// for a NaN, no weights or only weights of zero, the job fails with it.
//
// Like Beam's own transforms, it panics if the pipeline is built wrongly: here, with a bad option.
func Summarise(s beam.Scope, logWeights beam.PCollection, from divergence.Side, opts ...divergence.Option) beam.PCollection {
	empty, err := divergence.NewAccumulator(from, opts...)
	if err != nil {
		panic(err)
	}
	saved, err := empty.MarshalBinary()
	if err != nil {
		panic(err)
	}
	s = s.Scope("loupe.Summarise")
	if reflect.DeepEqual(logWeights.WindowingStrategy(), window.DefaultWindowingStrategy()) {
		// Beam would combine no shards to no summary, and no error.
		logWeights = beam.Flatten(s, logWeights, beam.ParDo(s, emptyShard, beam.Impulse(s)))
	}
	return beam.Combine(s, &summarizeFn{Empty: saved}, logWeights)
}

func emptyShard([]byte) []float64 { return nil }

// summarizeFn carries the side and the options to its workers in an empty accumulator.
type summarizeFn struct{ Empty []byte }

func (f *summarizeFn) CreateAccumulator() (*divergence.Accumulator, error) {
	a := new(divergence.Accumulator)
	return a, a.UnmarshalBinary(f.Empty)
}

func (*summarizeFn) AddInput(a *divergence.Accumulator, shard []float64) (*divergence.Accumulator, error) {
	return a, a.Add(shard...)
}

func (*summarizeFn) MergeAccumulators(a, b *divergence.Accumulator) (*divergence.Accumulator, error) {
	return a, a.Merge(b)
}

func (*summarizeFn) ExtractOutput(a *divergence.Accumulator) (divergence.Summary, error) {
	return a.Summary()
}
