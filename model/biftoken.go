package model

import (
	"regexp"
	"strconv"
	"strings"
)

// bifTokens splits a BIF file into tokens: single marks, quoted text with its
// quotes, and words, which are runs of anything else. Commas and bars separate
// tokens as spaces do.
type bifTokens struct{ networkText }

const (
	bifMarks      = "{}();"
	bifSeparators = ",|"
)

// bifEnds says which bytes end a word.
var bifEnds = func() (ends [256]bool) {
	for c := range ends {
		ends[c] = c <= ' ' || strings.ContainsRune(bifMarks+bifSeparators, rune(c))
	}
	return ends
}()

// next returns the next token, or "" at the end.
func (t *bifTokens) next() string {
	for t.at < len(t.text) {
		t.start = t.at
		switch c := t.text[t.at]; {
		case c <= ' ' || c == ',' || c == '|':
			t.at++
		case c == '/' && t.atComment():
			t.skipComment()
		case bifEnds[c]:
			t.at++
			return t.text[t.start:t.at]
		case c == '"' && t.skipQuoted():
			return t.text[t.start:t.at]
		default:
			for t.at++; t.at < len(t.text) && !bifEnds[t.text[t.at]] && (t.text[t.at] != '/' || !t.atComment()); {
				t.at++
			}
			return t.text[t.start:t.at]
		}
	}
	return ""
}

func (t *bifTokens) atComment() bool {
	return strings.HasPrefix(t.text[t.at:], "//") || strings.HasPrefix(t.text[t.at:], "/*")
}

func (t *bifTokens) skipComment() {
	if t.at += 2; t.text[t.at-1] == '/' {
		t.skipPast("\n")
	} else if !t.skipPast("*/") {
		t.fail("this comment never ends")
	}
}

// skipQuoted moves past quoted text, if the quote is closed on the same line.
func (t *bifTokens) skipQuoted() bool {
	n := strings.IndexAny(t.text[t.at+1:], "\"\n")
	if n < 0 || t.text[t.at+1+n] != '"' {
		return false
	}
	t.at += n + 2
	return true
}

// skipProperty moves past the free text of a property, and its semicolon.
func (t *bifTokens) skipProperty() {
	for t.at < len(t.text) {
		c := t.text[t.at]
		if c != '"' || !t.skipQuoted() {
			t.at++
		}
		if c == ';' {
			return
		}
	}
	t.fail("this property has no semicolon")
}

// skipBlock moves past the brace that closes the one just read.
func (t *bifTokens) skipBlock() {
	opened := t.start
	for depth := 1; depth > 0; {
		switch t.next() {
		case "{":
			depth++
		case "}":
			depth--
		case "property":
			t.skipProperty()
		case "":
			t.failAt(opened, "this brace is never closed")
			return
		}
	}
}

func (t *bifTokens) expect(mark string) {
	if token := t.next(); token != mark {
		t.unexpected(token, strconv.Quote(mark))
	}
}

// name returns the name that a token spells.
func (t *bifTokens) name(token, want string) string {
	if token == "" || len(token) == 1 && bifEnds[token[0]] {
		t.unexpected(token, want)
	}
	if n := len(token); n > 2 && token[0] == '"' && token[n-1] == '"' {
		return token[1 : n-1]
	}
	return token
}

// interval matches a state as R's cut names it: (40,90] or [-1.5,Inf).
var interval = regexp.MustCompile(`^[(\[](?i:[-+.\de]+|-inf), ?(?i:[-+.\de]+|inf)[)\]]`)

// nextInList is next, but for an interval, which is one token.
func (t *bifTokens) nextInList() string {
	token := t.next()
	if !strings.HasPrefix(token, "(") && !strings.HasPrefix(token, "[") {
		return token
	}
	whole := interval.FindString(t.text[t.start:])
	if whole == "" {
		return token
	}
	t.at = t.start + len(whole)
	return whole
}

// list appends the words up to a closing mark. It returns them as phrases too:
// words with only spaces between them make one.
func (t *bifTokens) list(dst []string, closing string) (words, phrases []string) {
	expected := `a name or "` + closing + `"`
	var starts []int // of the phrases, among the words
	for end := t.at; t.err == nil; end = t.at {
		token := t.nextInList()
		if token == closing {
			break
		}
		word := t.name(token, expected)
		if t.err != nil {
			return dst, dst
		}
		if len(dst) == 0 || strings.ContainsAny(t.text[end:t.start], bifSeparators) {
			starts = append(starts, len(dst))
		}
		dst = append(dst, word)
	}
	if len(starts) == len(dst) {
		return dst, dst
	}
	starts = append(starts, len(dst))
	for i, end := range starts[1:] {
		phrases = append(phrases, strings.Join(dst[starts[i]:end], " "))
	}
	return dst, phrases
}

// names appends the names up to a closing mark: its phrases if there are as many as wanted, or else its words.
func (t *bifTokens) names(dst []string, closing string, wanted int) []string {
	words, phrases := t.list(dst, closing)
	if len(phrases) == wanted {
		return phrases
	}
	return words
}

// numbers appends the numbers up to a semicolon, of which there must be n.
func (t *bifTokens) numbers(dst []float64, n int) []float64 {
	start, count := t.start, 0
	for token := t.next(); token != ";" && t.err == nil; token = t.next() {
		if x := t.weight(token); count < n {
			dst = append(dst, x)
		}
		count++
	}
	if count != n {
		t.failAt(start, "expected %d probabilities, found %d", n, count)
	}
	return dst
}
