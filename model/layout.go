package model

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// separators are in order of preference: a comma may also be a decimal mark.
var separators = []rune{'\t', ';', ','}

// noSeparator reads each line as one cell. It is ASCII's unit separator.
const noSeparator = '\x1f'

// A head is the first records of a file, from which its layout is judged.
type head []record

func readHead(text []byte, comma rune) head {
	const records, size = 200, 4 << 20
	var h head
	r := newCSVReader(text, comma)
	for tries := 0; tries < records && r.InputOffset() < size; tries++ {
		rec, err := nextRecord(r)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			continue // reported when the rows are read
		}
		if rec.blank() {
			tries--
		} else {
			h = append(h, rec)
		}
	}
	return h
}

// width returns the commonest number of cells, and how many records have it.
func (h head) width() (width, count int) {
	counts := map[int]int{}
	for _, rec := range h {
		n := len(rec.cells)
		if counts[n]++; counts[n] >= count {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// findLayout sets the separator and the header's line, and returns the table's
// first record: the header, if there is one.
func (d *Data) findLayout(text []byte) (record, error) {
	h, most := readHead(text, noSeparator), 0
	d.comma = noSeparator
	lines := h
	for _, comma := range separators {
		split := readHead(text, comma)
		if width, count := split.width(); width > 1 && count > most {
			d.comma, h, most = comma, split, count
		}
	}
	if d.comma == ',' {
		// Is "1,5" two cells or one? A header of one name settles it.
		if top, named := lines.top(); lines.onlyDecimalCommas(top, named) {
			if !named {
				return record{}, fmt.Errorf("%s:%d: %.40q could be two whole numbers, or one with a decimal comma: add a header row that names the columns",
					d.path, h[top].line, lines[top].cells[0])
			}
			d.comma, h = noSeparator, lines
		}
	}
	if len(h) == 0 {
		if bytes.ContainsRune(text, '"') {
			return record{cells: []string{""}, line: 1}, nil // let the rows' reader say what is wrong
		}
		return record{}, nil
	}
	top, named := h.top()
	if !named {
		var err error
		named, err = d.startsWithHeader(h[top:])
		if err != nil {
			return record{}, err
		}
	}
	if named {
		d.header = h[top].line
	} else if !bytes.HasPrefix(text, []byte("#")) {
		h[top].line = 1 // with no header there is no title, so nothing may be skipped
	}
	if top > 0 && named {
		d.Warnings = append(d.Warnings, fmt.Sprintf("%s: line %d is read as the header, and what stands above it is skipped", d.path, d.header))
	}
	return h[top], nil
}

// onlyDecimalCommas reports whether whole lines, from top on, could be one
// column of numbers with decimal commas.
func (h head) onlyDecimalCommas(top int, named bool) bool {
	if len(h) == 0 {
		return false
	}
	if named {
		if strings.Contains(h[top].cells[0], ",") {
			return false
		}
		top++
	}
	for _, rec := range h[top:] {
		s := rec.cells[0]
		if _, ok := parseDecimalComma(s); !ok && !isMissing(s) && (!named || !isGrouped(s)) {
			return false
		}
	}
	return top < len(h)
}

// top returns the index of the table's first record, and whether it is a header.
// The header is the last row of names above the first row of numbers.
func (h head) top() (index int, named bool) {
	width, _ := h.width()
	numeric := h.numericColumns(width)
	if len(numeric) == 0 {
		if width == 1 && len(h) > 2 && h[1].line > h[0].last+1 {
			return 1, true // among words alone, only an empty line sets a title apart
		}
		return max(0, slices.IndexFunc(h, func(r record) bool {
			return len(r.cells) == width && (width == 1 || !(record{cells: r.cells[1:]}).blank())
		})), true
	}
	first := slices.IndexFunc(h, func(r record) bool {
		words, _ := r.census(numeric)
		return len(r.cells) == width && len(words) == 0 && !r.isTitle(numeric)
	})
	if first < 0 {
		first = len(h)
	}
	for i := first - 1; i >= 0; i-- {
		words, numbers := h[i].census(numeric)
		if numbers > 0 || len(words) == 0 {
			continue
		}
		below := i > 0 && h[i-1].last+1 == h[i].line
		if len(words) == 1 && isSpoiltNumber(words[0], below) {
			continue
		}
		if !slices.ContainsFunc(words, func(word string) bool { return !isPlaceholder(word) }) {
			continue
		}
		return i, true
	}
	// No row names the numbers. A row of words is still a header, of the wrong width.
	index = max(0, slices.IndexFunc(h, func(r record) bool { return !strings.HasPrefix(r.cells[0], "# ") }))
	cells := h[index].cells
	return index, index < first && !slices.ContainsFunc(cells, looksNumeric) && !isSpoiltNumber(cells[0], false) && !isPlaceholder(cells[0])
}

// numericColumns lists the columns that mostly hold numbers, judging by the
// later half of the records, which is clear of any title.
func (h head) numericColumns(width int) []int {
	var numeric []int
	for j := range width {
		numbers, words := 0, 0
		for _, rec := range h[len(h)/2:] {
			w, n := rec.census([]int{j})
			numbers, words = numbers+n, words+len(w)
		}
		if numbers > 0 && numbers >= words {
			numeric = append(numeric, j)
		}
	}
	return numeric
}

// census returns the words in some columns, and counts the numbers there.
func (r record) census(columns []int) (words []string, numbers int) {
	for _, j := range columns {
		switch {
		case j >= len(r.cells) || isMissing(r.cells[j]):
		case looksNumeric(r.cells[j]):
			numbers++
		default:
			words = append(words, r.cells[j])
		}
	}
	return words, numbers
}

// isTitle reports whether r is one cell of text that a spreadsheet has padded
// with separators.
func (r record) isTitle(numeric []int) bool {
	return numeric[0] > 0 && (record{cells: r.cells[1:]}).blank()
}

// isPlaceholder reports whether a word is what people put where a number is lacking, and so names no column.
func isPlaceholder(word string) bool {
	words := []string{"missing", "unknown", "nil", "n.a.", "n.a", "n.d.", "n/d", "no data", "#div/0!", "#value!", "#num!", "#ref!"}
	return word != "" && strings.Trim(word, "-−–—.…?*_/ ") == "" || slices.Contains(words, strings.ToLower(word))
}

// isSpoiltNumber reports whether a word is more like a mistyped number ("1.5x",
// "#DIV/0!") than a column's name. Directly below another row, which could be
// the header, so is any word that ends in a number ("about 3"); elsewhere, in a fraction.
func isSpoiltNumber(word string, below bool) bool {
	if strings.HasPrefix(word, "#") {
		return !strings.HasPrefix(word, "# ")
	}
	start := strings.IndexFunc(word, unicode.IsDigit)
	if start < 0 {
		return false
	}
	if !strings.ContainsFunc(word[:start], unicode.IsLetter) {
		return true
	}
	return strings.HasSuffix(strings.TrimRight(word[:start], "+-"), " ") && (below || strings.Contains(word[start:], "."))
}
