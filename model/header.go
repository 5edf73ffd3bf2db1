package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// numbersAsHeader judges a table that starts with a row of numbers, which may
// still be its header: pandas names columns 0, 1, …, and people name them by
// year. It returns an error if the rows below do not settle the matter.
func (h head) numbersAsHeader() (bool, error) {
	first, below := h[0].cells, h[1:]
	switch {
	case len(below) == 0:
		return false, nil
	case len(first) > 1 && first[0] == "" && countsFromZero(first[1:]):
		return true, nil // with row labels
	case countsFromZero(first):
		return below.underPandasHeader(len(first))
	case below.underYears(h[0]):
		return false, errors.New("the years could be a header or readings: give the columns names that are not numbers, such as y2020")
	}
	return false, nil
}

func countsFromZero(cells []string) bool {
	for j, s := range cells {
		if s != strconv.Itoa(j) {
			return false
		}
	}
	return true
}

// underPandasHeader reports whether a row 0, 1, … above h is a header. pandas
// writes every float with a point, so 0 cannot belong to a column of them.
func (h head) underPandasHeader(width int) (bool, error) {
	const convincing = 10 // fractions
	fractions := 0
	for j := range width {
		fractions += h.onlyFractions(j)
	}
	switch {
	case fractions >= convincing:
		return true, nil
	case fractions > 0 || width > 1 || h.farFrom(0, 0):
		return false, errors.New("it could be the header that pandas writes, or readings: give the columns names or, for a reading, write 0.0")
	}
	return false, nil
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

// farFrom reports whether x lies further from the numbers in column j than they do from each other.
func (h head) farFrom(x float64, j int) bool {
	var numbers []float64
	for _, s := range h.column(j) {
		y, ok := parseDecimalPoint(strings.Replace(s, ",", ".", 1))
		if ok && !math.IsInf(y, 0) {
			numbers = append(numbers, y)
		}
	}
	if len(numbers) == 0 {
		return false
	}
	low, high := slices.Min(numbers), slices.Max(numbers)
	return low < high && max(low-x, x-high) > high-low
}

// readNumbersAsHeader makes the first record of h the header, if it is one.
func (d *Data) readNumbersAsHeader(h head) (bool, error) {
	named, err := h.numbersAsHeader()
	row := strings.Join(h[0].cells, ",")
	switch {
	case err != nil:
		return false, fmt.Errorf("%s:%d: the first row is %.40q: %w", d.path, h[0].line, row, err)
	case named:
		d.Warnings = append(d.Warnings, fmt.Sprintf("%s:%d: %.40q is read as the header that pandas writes: if it is a reading, write 0.0", d.path, h[0].line, row))
	}
	return named, nil
}
