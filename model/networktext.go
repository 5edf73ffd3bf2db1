package model

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// rowTolerance is how far from 1 a row of probabilities may sum: enough for thirds written as 0.33.
const rowTolerance = 0.0101

// networkText is a BIF or UAI file that is being read. It keeps the first
// mistake, and from then on reads as if the file had ended.
type networkText struct {
	text  string
	at    int // the next byte
	start int // where the last token began
	cells int // in all the tables so far
	err   error

	limits *supervisor
}

// A supervised reader brings its own limit on memory to [ReadBIF] or [ReadUAI].
type supervised struct {
	*bytes.Reader
	limits *supervisor
}

func readNetworkText(r io.Reader) (networkText, error) {
	var text strings.Builder
	limits := newSupervisor(0)
	if r, ok := r.(supervised); ok {
		limits = r.limits
		text.Grow(r.Len())
	}
	n, err := io.Copy(&text, io.LimitReader(r, MaxFileSize+1))
	if n > MaxFileSize {
		err = fmt.Errorf("%w: the file is over the limit of %d MB", ErrTooLarge, MaxFileSize>>20)
	}
	return networkText{text: strings.TrimPrefix(text.String(), "\ufeff"), limits: limits}, err
}

// fail records a mistake at the last token.
func (t *networkText) fail(format string, args ...any) { t.failAt(t.start, format, args...) }

func (t *networkText) failAt(offset int, format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf("line %d: %w", 1+strings.Count(t.text[:offset], "\n"), fmt.Errorf(format, args...))
	}
	t.at = len(t.text)
}

// unexpected records that a token, which is empty at the end of the file, is not what was wanted.
func (t *networkText) unexpected(token, want string) {
	if token == "" {
		t.failAt(len(strings.TrimRight(t.text, " \t\r\n")), "expected %s, but the file ends", want)
	} else {
		t.fail("expected %s, found %.40q", want, token)
	}
}

// skipPast moves past the next end, and reports whether there was one.
func (t *networkText) skipPast(end string) bool {
	_, rest, found := strings.Cut(t.text[t.at:], end)
	t.at = len(t.text) - len(rest)
	return found
}

// weight parses an entry of a table.
func (t *networkText) weight(token string) float64 {
	x, err := strconv.ParseFloat(token, 64)
	if err != nil || !(x >= 0 && x <= math.MaxFloat64) {
		t.unexpected(token, "a finite number that is not negative")
		return 0
	}
	return x
}

// reserve counts a table against the limit, before it is allocated.
func (t *networkText) reserve(states ...int) (cells int, ok bool) {
	size := 1.0
	for _, k := range states {
		size *= float64(k)
	}
	if size > float64(MaxCells-t.cells) {
		t.fail("%w: %.3g more entries would pass the limit of %d in one network", ErrTooLarge, size, MaxCells)
	}
	if t.err != nil {
		return 0, false
	}
	const bytesPerCell = 32 // a table is copied a few times on its way into a factor
	if err := t.limits.reserve(bytesPerCell * int64(size)); err != nil {
		t.fail("%w", err)
		return 0, false
	}
	t.cells += int(size)
	return int(size), true
}
