package model

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// isMissing reports whether a cell, among numbers, stands for no value.
func isMissing(s string) bool {
	return isMissingText(s) || len(s) <= 4 && slices.Contains([]string{"na", "n/a", "#n/a", "<na>", "-nan", "null", "none"}, strings.ToLower(s))
}

// isMissingText is stricter, since "none" or "Na" may well be a label.
func isMissingText(s string) bool {
	return s == "" || s == "NA" || s == "N/A" || len(s) == 3 && strings.EqualFold(s, "NaN")
}

// parseDecimalPoint reads a decimal number, or an infinity.
func parseDecimalPoint(s string) (float64, bool) {
	if rest, ok := strings.CutPrefix(s, "−"); ok {
		s = "-" + rest
	}
	x, err := strconv.ParseFloat(s, 64)
	// ParseFloat also reads Go's own 0x1p3 and 1_000, which in a table are labels.
	return x, err == nil && strings.IndexByte(s, '_') < 0 && strings.IndexByte(s, 'x') < 0 && strings.IndexByte(s, 'X') < 0
}

func parseDecimalComma(s string) (float64, bool) {
	if strings.Contains(s, ".") || strings.HasPrefix(s, ",") || strings.HasSuffix(s, ",") {
		return 0, false
	}
	return parseDecimalPoint(strings.Replace(s, ",", ".", 1))
}

// isGrouped reports whether s could be a number with a mark between its
// thousands: 1,234 or 1.234 or 1 234 567,5.
func isGrouped(s string) bool {
	const digits, marks = "0123456789", ",.' \u00a0\u202f"
	s = strings.TrimLeft(s, "+-−")
	rest := strings.TrimLeft(s, digits)
	if n := len(s) - len(rest); n == 0 || n > 3 || s[0] == '0' {
		return false
	}
	after := strings.TrimLeft(rest, marks)
	end := strings.TrimLeft(after, digits)
	return len(after)-len(end) == 3 && strings.Trim(end, digits+marks) == ""
}

// looksNumeric reports whether s is a number in any spelling, readable or not.
func looksNumeric(s string) bool {
	_, ok := parseDecimalPoint(strings.Replace(s, ",", ".", 1))
	return ok || isGrouped(s)
}

// allWhole reports whether x holds only exact integers and NaN.
func allWhole(x []float64) bool {
	return !slices.ContainsFunc(x, func(v float64) bool { return math.Abs(v) > 1<<53 || v-math.Trunc(v) != 0 && !math.IsNaN(v) })
}

// isText reports whether a column holds labels: mostly words, or integers too
// long to keep apart as numbers.
func (d *Data) isText(c *column) bool {
	numbers, words, long := 0, 0, 0
	for i := range c.ends {
		switch s := c.cell(i); {
		case isMissing(s):
		case len(s) > 15 && strings.Trim(s, "0123456789") == "":
			long++
		case looksNumeric(s):
			numbers++
		default:
			words++
		}
	}
	return words+long > numbers
}

// parse returns a column's numbers, with NaN for a missing one.
func (d *Data) parse(c *column) ([]float64, error) {
	if c.numbers != nil {
		return slices.Clone(c.numbers), nil
	}
	mark, err := d.decimalMark(c)
	if err != nil {
		return nil, err
	}
	x := make([]float64, d.rows)
	for i := range x {
		s := c.cell(i)
		v, ok := mark.parse(s)
		switch {
		case ok:
			x[i] = v
		case isMissing(s):
			x[i] = math.NaN()
		case isGrouped(s):
			return nil, d.cellError(c, i, "%.40q seems to have a mark between its thousands: save numbers without one", s)
		case looksNumeric(s):
			return nil, d.cellError(c, i, "%.40q does not have the decimal mark of the other rows: use points or commas throughout", s)
		case strings.Contains(s, " ") && looksNumeric(strings.Fields(s)[0]):
			return nil, d.cellError(c, i, "%.40q is not one number: separate columns by commas, semicolons or tabs, and leave out units", s)
		default:
			return nil, d.cellError(c, i, "%.40q is not a number: correct it, or write NA if it is missing", s)
		}
	}
	return x, nil
}

// A decimalMark is the point or the comma.
type decimalMark string

func (m decimalMark) parse(s string) (float64, bool) {
	if m == "," {
		return parseDecimalComma(s)
	}
	return parseDecimalPoint(s)
}

// shownBy reports whether some number in c can only have m before its decimals.
// If none does, it returns the first row where m could stand between thousands, or -1.
func (m decimalMark) shownBy(c *column) (shown bool, doubtful int) {
	doubtful = -1
	if !strings.Contains(c.text, string(m)) {
		return false, doubtful
	}
	for i := range c.ends {
		s := c.cell(i)
		_, ok := m.parse(s)
		switch {
		case !ok || !strings.Contains(s, string(m)):
		case !isGrouped(s):
			return true, -1
		case doubtful < 0:
			doubtful = i
		}
	}
	return false, doubtful
}

// shows reports whether some column of numbers has m before its decimals.
func (d *Data) shows(m decimalMark) bool {
	return slices.ContainsFunc(d.columns, func(c column) bool {
		shown, _ := m.shownBy(&c)
		return shown && !d.isText(&c)
	})
}

// decimalMark returns the mark of a column's numbers. "1,234" is in doubt
// anywhere, and "1.234" among semicolons or decimal commas, until another cell
// shows that the file puts that mark before decimals.
func (d *Data) decimalMark(c *column) (decimalMark, error) {
	mark, shownElsewhere := decimalMark("."), d.showsPoint
	if strings.Contains(c.text, ",") {
		mark, shownElsewhere = ",", d.showsComma
	} else if d.comma != ';' && !d.showsComma() {
		return mark, nil
	}
	shown, doubtful := mark.shownBy(c)
	switch {
	case shown:
		return mark, nil
	case doubtful < 0:
		return ".", nil
	case (d.comma != ',' || mark == ".") && shownElsewhere():
		return mark, nil
	}
	s := c.cell(doubtful)
	return "", d.cellError(c, doubtful, "%q could be %s or %s: save numbers without a mark between thousands, or with four decimals",
		s, strings.Replace(s, string(mark), "", 1), strings.Replace(s, string(mark), ".", 1))
}
