package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/loupe/loupe/cmd/loupe/internal/addrspace"
	"github.com/loupe/loupe/model"
)

// withinMemory returns main's exit status, or refuses if main passes "ulimit -v".
func withinMemory(ctx context.Context, main func() int) int {
	limitMemory()
	status, err := addrspace.Contain(ctx, main)
	if err != nil {
		fmt.Fprintf(os.Stderr, "loupe: %v: %v\n", model.ErrTooLarge, err)
		return exitNoAnswer
	}
	return status
}

// limitMemory sets the collector for a heap that only grows, as a model's does,
// and makes it work harder before "ulimit -v" is reached.
func limitMemory() {
	setSlack(800) // the first collection waits for 32 MB, so a small model has none
	runtime.AddCleanup(new([64]byte), setSlack, 40)
	if free, limited := addrspace.Free(); limited {
		debug.SetMemoryLimit(max(free/2, 1<<24))
	}
}

// reclaim frees what a large script has left behind, for the plan to use. The
// heap is then mostly arrays of numbers, which are cheap to collect often.
func reclaim() {
	const large = 128 << 20
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.HeapAlloc > large {
		setSlack(15)
		runtime.GC()
	}
}

// setSlack sets the garbage allowed, as a percentage of the live heap, unless the user has.
func setSlack(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// memoryBudget returns how much one stage may use, up to its own limit. The
// rest is left for the later stages, and for slices that grow by doubling.
func memoryBudget(limit int64) int64 {
	if free, limited := addrspace.Free(); limited {
		return min(limit, max(free/3, 1<<24))
	}
	return limit
}

// readData reads a table, unless that would pass "ulimit -v". The path "-" is standard input.
func readData(path string) (*model.Data, error) {
	const bytesPerByte = 4 // of the budget: the file, its text, its cells and its numbers
	if path == "-" {
		path = "/dev/stdin"
	}
	if info, err := os.Stat(path); err == nil && info.Size() <= model.MaxFileSize && info.Size() > memoryBudget(math.MaxInt64)/bytesPerByte {
		return nil, fmt.Errorf("%s: %w: a file of %d MB does not fit in the memory that this process may use", path, model.ErrTooLarge, info.Size()>>20)
	}
	return model.ReadData(path)
}
