package outer

import (
	"iter"

	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// lanes is the number of jobs that share one call of a scorer.
const lanes = 4

// An oracle returns the log-density at a point, and fills grad unless it is nil.
// A derivative that is not finite is given as 0.
type oracle func(grad, point []float64) float64

// A lane is a job that waits for its oracle.
type lane struct {
	point, grad []float64
	logP        float64
	resume      func() (struct{}, bool)
}

// cancelled unwinds a job.
type cancelled struct{}

// inLanes runs n jobs, which all ask for gradients or all do not. Jobs i with
// one value of i/lanes take turns on one goroutine, in a fixed order.
func (r *Run) inLanes(n int, job func(i int, score oracle)) error {
	par.For((n+lanes-1)/lanes, func(worker, group int) {
		var all []*lane
		for i := group * lanes; i < min(n, (group+1)*lanes); i++ {
			l := new(lane)
			var stop func()
			l.resume, stop = iter.Pull(l.coroutine(func(score oracle) { job(i, score) }))
			defer stop()
			all = append(all, l)
		}
		r.serve(all, r.scorer(worker))
	})
	return r.ctx.Err()
}

func (l *lane) coroutine(job func(oracle)) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		defer func() {
			if p := recover(); p != nil && p != (cancelled{}) {
				panic(p)
			}
		}()
		job(func(grad, point []float64) float64 {
			l.point, l.grad = point, grad
			if !yield(struct{}{}) {
				panic(cancelled{})
			}
			if !special.Finite(vec.Sum(grad)) {
				for d, g := range grad {
					if !special.Finite(g) {
						grad[d] = 0
					}
				}
			}
			return l.logP
		})
	}
}

// serve answers the lanes' questions until they are done, or the run is cancelled.
func (r *Run) serve(waiting []*lane, score Scorer) {
	var points, grads [lanes][]float64
	var logP [lanes]float64
	for r.ctx.Err() == nil {
		n := 0
		for _, l := range waiting {
			if _, ok := l.resume(); ok {
				waiting[n], points[n], grads[n] = l, l.point, l.grad
				n++
			}
		}
		switch waiting = waiting[:n]; {
		case n == 0:
			return
		case grads[0] == nil:
			score(logP[:n], nil, points[:n])
		default:
			score(logP[:n], grads[:n], points[:n])
		}
		for i, l := range waiting {
			l.logP = logP[i]
		}
	}
}
