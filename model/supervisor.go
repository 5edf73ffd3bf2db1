package model

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"
)

// stepCost is the number of steps that Starlark counts for a call, or for a pass of a loop.
const stepCost = 10

// A supervisor holds a running script, or a parser, to the limits on steps and memory.
type supervisor struct {
	start, limit int64 // the heap before the script, and how much it may add
	stopped      error // why the script was cancelled
}

func newSupervisor(memory int64) *supervisor {
	v := &supervisor{limit: min(cmp.Or(memory, MaxMemory), MaxMemory)}
	v.start = v.used()
	return v
}

func (v *supervisor) used() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64()) - v.start
}

// reserve returns an error unless so many more bytes fit. Garbage is collected
// before it is counted, but a script just under the limit must not crawl from
// one collection to the next, so a quarter must then be free.
func (v *supervisor) reserve(bytes int64) error {
	if v.used()+bytes < v.limit {
		return nil
	}
	if runtime.GC(); v.used()+bytes < v.limit/4*3 {
		return nil
	}
	return fmt.Errorf("%w: the model needs more than its limit of %.4g MB of memory", ErrTooLarge, float64(v.limit)/(1<<20))
}

// reserveItems returns an error unless a list or string of n items may be made.
func (v *supervisor) reserveItems(n float64) error {
	const few, itemSize = 1 << 12, 16
	if err := checkItems(n); err != nil || n < few {
		return err
	}
	return v.reserve(int64(n) * itemSize)
}

func checkItems(n float64) error {
	if n > MaxItems {
		return fmt.Errorf("%w: %.0f items: the limit for a range, list or string is %d", ErrTooLarge, n, MaxItems)
	}
	return nil
}

// run runs a program on its thread, and stops it at a limit or when ctx ends.
// Now and then it calls progress.
//
// The thread checks the heap at its first call or pass of a loop after each
// tick. One call, such as str of a list that holds another a million times, can
// fill any heap before it returns. So if the thread misses many ticks, the heap
// is checked without it, and on an error it is left to stop when that call ends.
func (v *supervisor) run(ctx context.Context, thread *starlark.Thread, progress func(), program func() error) error {
	const tick, patience = 2 * time.Millisecond, 100
	var missed atomic.Int64 // ticks since the thread's last check
	var mu sync.Mutex
	var failure error
	check := func(then func()) error {
		mu.Lock()
		defer mu.Unlock()
		if failure == nil {
			failure = cmp.Or(ctx.Err(), v.reserve(0))
		}
		if failure == nil {
			then()
		}
		return failure
	}
	thread.SetMaxExecutionSteps(1)
	thread.OnMaxSteps = func(thread *starlark.Thread) {
		v.stopped = checkThread(thread)
		if v.stopped == nil && missed.Load() > 0 {
			v.stopped = check(progress)
			missed.Store(0)
		}
		if v.stopped != nil {
			thread.Cancel(v.stopped.Error())
		}
	}
	missed.Store(1)
	done := make(chan error, 1)
	go func() { done <- program() }()
	for ticks := time.Tick(tick); ; {
		select {
		case err := <-done:
			return err
		case <-ticks:
		}
		if missed.Add(1) < patience {
			continue
		}
		err := check(func() {})
		if err == nil {
			continue
		}
		select {
		case err = <-done: // which gives the line
		case <-time.After(patience * tick):
		}
		return err
	}
}

func checkThread(thread *starlark.Thread) error {
	switch {
	case thread.Steps > MaxSteps:
		return fmt.Errorf("%w: the script ran for more than %d steps: look for a loop that does not end", ErrTooLarge, MaxSteps)
	case thread.CallStackDepth() > MaxDepth:
		return fmt.Errorf("%w: calls are nested more than %d deep: look for a recursion that does not end", ErrTooLarge, MaxDepth)
	}
	return nil
}

// boundedRange is Starlark's range, refusing at once what could never be finished.
func boundedRange(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	r, err := starlark.Universe["range"].(*starlark.Builtin).CallInternal(thread, args, kwargs)
	if err != nil {
		return nil, err
	}
	return r, checkItems(float64(starlark.Len(r)))
}
