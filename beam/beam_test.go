package loupebeam_test

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"

	loupebeam "github.com/loupe/loupe/beam"
	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/messages"
	"github.com/loupe/loupe/vec"
)

func TestMain(m *testing.M) { ptest.MainWithDefault(m, "prism") }

func init() {
	register.Function3x2(drift)
	register.Function1x1(shard)
	register.Function2x0(emitOddShards)
	register.Function2x0(emitReadings)
	register.Function2x0(emitEvidence)
	register.Function2x0(keep)
	register.Function1x0(keepSummary)
	register.Function1x0(keepFailure)
	register.Emitter2[string, loupebeam.Reading]()
	register.Emitter2[string, loupebeam.Named]()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Prism's workers run in this process, so outputs can be kept in memory.
var outputs sync.Map

func keep(key string, value beam.T)      { outputs.Store(key, value) }
func keepSummary(s divergence.Summary)   { keep("summary", s) }
func keepFailure(f loupebeam.Failure)    { keep(f.Key, f) }
func output[T any](key string) (T, bool) { v, _ := outputs.Load(key); t, ok := v.(T); return t, ok }

// run builds a pipeline on the numbers 0 to n−1, shuffled among bundles, and runs it.
func run(t *testing.T, n int, build func(s beam.Scope, numbers beam.PCollection)) {
	t.Helper()
	outputs.Clear()
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	p, s := beam.NewPipelineWithRoot()
	build(s, beam.Reshuffle(s, beam.CreateList(s, numbers)))
	ptest.RunAndValidate(t, p)
}

func wantFailure(t *testing.T, key, reason string) {
	t.Helper()
	if f, _ := output[loupebeam.Failure](key); !strings.Contains(f.Reason, reason) {
		t.Errorf("key %q failed with %q, want %q", key, f.Reason, reason)
	}
}

func shard(i int) []float64 {
	logW := make([]float64, i*i*7%5000)
	vec.NewRand(1, uint64(i)).Normal(logW)
	vec.Affine(logW, 1, logW, -1500)
	return logW
}

func TestShardedDivergencesEqualOnePass(t *testing.T) {
	const shards = 60
	var all []float64
	for i := range shards {
		all = append(all, shard(i)...)
	}
	for _, from := range []divergence.Side{divergence.FromQ, divergence.FromP} {
		run(t, shards, func(s beam.Scope, numbers beam.PCollection) {
			beam.ParDo0(s, keepSummary, loupebeam.Summarise(s, beam.ParDo(s, shard, numbers), from, divergence.Alpha(0.3)))
		})
		got, _ := output[divergence.Summary]("summary")
		want := must(divergence.Summarise(all, from, divergence.Alpha(0.3)))
		numbers := func(s divergence.Summary) []float64 {
			return []float64{float64(s.N), s.ESS, s.ParetoK, s.LogZ.Value, s.LogZ.SE, s.KL.Value, s.KL.SE, s.Alpha.Value, s.Alpha.SE}
		}
		if !slices.EqualFunc(numbers(got), numbers(want), func(a, b float64) bool { return math.Abs(a-b) <= 1e-12*math.Abs(b) }) {
			t.Errorf("sharded %v\none pass %v", numbers(got), numbers(want))
		}
	}
}

// emitOddShards sends nothing for 0, an empty shard for 1, zero weights for 2, and for 3 two weights of 1.
func emitOddShards(i int, emit func([]float64)) {
	if i > 0 {
		emit([][]float64{{}, {math.Inf(-1), math.Inf(-1)}, {0, 0}}[i-1])
	}
}

func TestNoWeightsFailAsInOnePass(t *testing.T) {
	for _, c := range []struct {
		shards []int
		all    []float64
	}{
		{[]int{0}, nil},
		{[]int{1, 1}, nil},
		{[]int{2, 1, 2}, slices.Repeat([]float64{math.Inf(-1)}, 4)},
		{[]int{0, 2, 1, 3}, []float64{math.Inf(-1), math.Inf(-1), 0, 0}},
	} {
		outputs.Clear()
		p, s := beam.NewPipelineWithRoot()
		shards := beam.ParDo(s, emitOddShards, beam.Reshuffle(s, beam.CreateList(s, c.shards)))
		beam.ParDo0(s, keepSummary, loupebeam.Summarise(s, shards, divergence.FromQ))
		err := ptest.Run(p)
		got, _ := output[divergence.Summary]("summary")
		want, wantErr := divergence.Summarise(c.all, divergence.FromQ)
		if (err == nil) != (wantErr == nil) || err != nil && !strings.Contains(err.Error(), wantErr.Error()) || got.LogZ != want.LogZ {
			t.Errorf("shards %v: got %+v, %v; want %+v, %v", c.shards, got, err, want, wantErr)
		}
	}
}

// emitEvidence has each of ten sources report a success, three times over.
func emitEvidence(i int, emit func(string, loupebeam.Named)) {
	source := strconv.Itoa(i % 10)
	emit("rate", must(loupebeam.Name(source, must(belief.BinomialLikelihood(1, 1)))))
	emit("torn", must(loupebeam.Name(source, belief.MeanVar(float64(i), 1))))
	emit("impossible", must(loupebeam.Name(source, belief.Point(float64(i%10)))))
}

func TestPoolingCountsARetryOnce(t *testing.T) {
	run(t, 30, func(s beam.Scope, numbers beam.PCollection) {
		pools, failed := loupebeam.PoolByKey(s, beam.ParDo(s, emitEvidence, numbers))
		beam.ParDo0(s, keep, pools)
		beam.ParDo0(s, keepFailure, failed)
	})
	pool, ok := output[*messages.Pool]("rate")
	if !ok {
		t.Fatal("no pool")
	}
	b, _, _ := pool.Belief()
	if mean, _, err := belief.Moments(b); err != nil || math.Abs(mean[0]-11.0/12) > 1e-14 { // Beta(11, 1)
		t.Errorf("mean %v, error %v", mean, err)
	}
	wantFailure(t, "torn", "source")
	wantFailure(t, "impossible", "contradiction")
}

var step = factor.Normal(expr.Arg(0, 1), expr.Const(1))

// drift follows a random walk through its readings, and reports its last level.
func drift(ctx context.Context, key string, readings []loupebeam.Reading) (loupebeam.Posterior, error) {
	if key == "buggy" {
		panic("a bug")
	}
	g := graph.New()
	level := g.Reals("level", len(readings), 1)
	for t, r := range readings {
		if t > 0 {
			g.Add(step, level[t], level[t-1])
		}
		g.Add(factor.Observation(0.5, r.Value...), level[t])
	}
	res, err := g.Infer(ctx)
	if err != nil {
		return loupebeam.Posterior{}, err
	}
	return loupebeam.Report(res, level[len(level)-1])
}

func readingsOf(i int) (readings []loupebeam.Reading) {
	for t := range 2 + i%4 {
		readings = append(readings, loupebeam.Reading{Time: int64(t), Value: []float64{math.Sin(float64(i + 3*t))}})
	}
	return readings
}

// emitReadings sends a key's readings backwards, and then the first again.
func emitReadings(i int, emit func(string, loupebeam.Reading)) {
	for _, r := range slices.Backward(readingsOf(i)) {
		emit(strconv.Itoa(i), r)
	}
	emit(strconv.Itoa(i), readingsOf(i)[0])
	if i < 2 {
		emit("torn", loupebeam.Reading{Value: []float64{float64(i)}})
		emit("invalid", loupebeam.Reading{Value: []float64{math.NaN()}})
		emit("buggy", loupebeam.Reading{})
	}
}

func TestKeyedModelsEqualALoop(t *testing.T) {
	const keys = 10_000
	run(t, keys, func(s beam.Scope, numbers beam.PCollection) {
		posteriors, failed := loupebeam.InferPerKey(s, drift, beam.ParDo(s, emitReadings, numbers))
		beam.ParDo0(s, keep, posteriors)
		beam.ParDo0(s, keepFailure, failed)
	})
	for i := range keys {
		key := fmt.Sprint(i)
		got, _ := output[loupebeam.Posterior](key)
		want := must(drift(t.Context(), key, readingsOf(i)))
		if got.LogEvidence != want.LogEvidence || !got.Exact || !reflect.DeepEqual(got.Beliefs, want.Beliefs) {
			t.Fatalf("key %s: %+v, want %+v", key, got, want)
		}
	}
	wantFailure(t, "torn", "is both")
	wantFailure(t, "invalid", "NaN")
	wantFailure(t, "buggy", "panicked")
}

type scaled struct{ by float64 }

func (s scaled) model(context.Context, string, []loupebeam.Reading) (loupebeam.Posterior, error) {
	return loupebeam.Posterior{LogEvidence: s.by}, nil
}

func TestAModelThatCarriesValuesIsRefused(t *testing.T) {
	for name, model := range map[string]loupebeam.Model{
		"method": scaled{2}.model,
		"closure": func(ctx context.Context, _ string, readings []loupebeam.Reading) (loupebeam.Posterior, error) {
			return drift(ctx, t.Name(), readings)
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				got := fmt.Sprint(recover())
				if !strings.Contains(got, "not a top-level function") {
					t.Errorf("got %s", got)
				}
			}()
			_, s := beam.NewPipelineWithRoot()
			loupebeam.InferPerKey(s, model, beam.ParDo(s, emitReadings, beam.Create(s, 1)))
		})
	}
}
