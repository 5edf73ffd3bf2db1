package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A firstRow is what a table's first row turns out to be, if it holds numbers.
// pandas names columns 0, 1, …, and people name them by year.
type firstRow int

const (
	readings      firstRow = iota
	likelyReading          // 0 above a few fractions, as people type it
	pandasHeader
	pandasOrReadings
	yearsOrReadings
)

// startsWithHeader reports whether the row of numbers that h starts with is a
// header. It returns an error if the rows below do not settle that.
func (d *Data) startsWithHeader(h head) (bool, error) {
	subject := fmt.Sprintf("%s:%d: the first row, %.40q,", d.path, h[0].line, strings.Join(h[0].cells, ","))
	switch h.firstRow() {
	case likelyReading:
		d.Warnings = append(d.Warnings, subject+" is read as a reading: if it is a header, give the column a name")
	case pandasHeader:
		d.Warnings = append(d.Warnings, subject+" is read as the header that pandas writes: for a reading, write 0.0")
		return true, nil
	case pandasOrReadings:
		return false, errors.New(subject + " could be the header that pandas writes: give the columns names or, for a reading, write 0.0")
	case yearsOrReadings:
		return false, errors.New(subject + " could be a header of years, or readings: give the columns names that are not numbers, such as y2020")
	}
	return false, nil
}

func (h head) firstRow() firstRow {
	first, below := h[0].cells, h[1:]
	switch {
	case len(below) == 0:
		return readings
	case len(first) > 1 && first[0] == "" && countsFromZero(first[1:]):
		return pandasHeader // with row labels
	case countsFromZero(first):
		return below.underCount(len(first))
	case below.underYears(h[0]):
		return yearsOrReadings
	}
	return readings
}

func countsFromZero(cells []string) bool {
	for j, s := range cells {
		if s != strconv.Itoa(j) {
			return false
		}
	}
	return true
}

// underCount judges a row 0, 1, … above h. pandas writes every float with a
// point, so such a cell does not belong to a long column of them, unless the
// column is sorted and starts there.
func (h head) underCount(width int) firstRow {
	const many = 10
	fractions := 0
	for j := range width {
		fractions += h.onlyFractions(j)
	}
	switch {
	case fractions >= many && (width > 1 || !isMonotone(append([]float64{0}, h.numbers(0)...))):
		return pandasHeader
	case fractions >= many || width > 1 || len(h) >= many && h.farFrom(0, 0):
		return pandasOrReadings
	case fractions > 0:
		return likelyReading
	}
	return readings
}

func isMonotone(x []float64) bool {
	return slices.IsSorted(x) || slices.IsSortedFunc(x, func(a, b float64) int { return cmp.Compare(b, a) })
}

// underYears reports whether a row above h holds years, unlike the rows of h.
func (h head) underYears(above record) bool {
	years := above.years()
	if len(years) == 0 || len(h[0].years()) > 0 {
		return false
	}
	j := years[0]
	year, _ := parseDecimalPoint(above.cells[j])
	return len(years) > 1 || h.farFrom(year, j)
}

// years lists the columns that hold years, if no other holds a number.
func (r record) years() (columns []int) {
	for j, s := range r.cells {
		year, err := strconv.Atoi(s)
		switch {
		case err == nil && year >= 1800 && year <= 2100:
			columns = append(columns, j)
		case looksNumeric(s):
			return nil
		}
	}
	return columns
}

// column returns the cells of column j that are not missing.
func (h head) column(j int) (cells []string) {
	for _, rec := range h {
		if j < len(rec.cells) && !isMissing(rec.cells[j]) {
			cells = append(cells, rec.cells[j])
		}
	}
	return cells
}

// onlyFractions counts the numbers with a decimal mark in column j, unless some number there is bare digits.
func (h head) onlyFractions(j int) (n int) {
	for _, s := range h.column(j) {
		switch {
		case strings.Trim(s, "+-0123456789") == "":
			return 0
		case looksNumeric(s) && strings.ContainsAny(s, ".,"):
			n++
		}
	}
	return n
}

// numbers returns the finite numbers in column j.
func (h head) numbers(j int) (numbers []float64) {
	for _, s := range h.column(j) {
		x, ok := parseDecimalPoint(strings.Replace(s, ",", ".", 1))
		if ok && !math.IsInf(x, 0) {
			numbers = append(numbers, x)
		}
	}
	return numbers
}

// farFrom reports whether x lies further from the numbers in column j than they do from each other.
func (h head) farFrom(x float64, j int) bool {
	numbers := h.numbers(j)
	if len(numbers) == 0 {
		return false
	}
	low, high := slices.Min(numbers), slices.Max(numbers)
	return low < high && max(low-x, x-high) > high-low
}
