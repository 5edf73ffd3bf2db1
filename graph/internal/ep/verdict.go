package ep

import (
	"fmt"
	"math"
)

// An aspect is one statistic of one coordinate.
type aspect struct{ coordinate, stat int }

// A discrepancy is the error in an aspect, in the coordinate's standard deviations.
type discrepancy struct {
	aspect
	off, se  float64
	indirect bool // it was measured on the lead of a leaf
}

func (d discrepancy) String() string {
	return fmt.Sprintf("its %s is off by %.2f ± %.2f standard deviations, where %v is allowed", statNames[d.stat], math.Abs(d.off), d.se, allowed[d.stat])
}

// Margins, in standard errors. They are wide because there are many watches, and
// they are looked at several times.
const (
	clearlyWithin    = 3
	doubtfullyWithin = 2
	clearlyBeyond    = 4
)

const (
	// coarsest is the largest standard error, as a share of the allowance, at which a close call is decided.
	coarsest = 0.4
	// Among thousands of variables a few are sure to be skewed past the limit. For each
	// watchesPerSkew watches, one deviation or tail may be off by these multiples of its
	// allowance, and is corrected by what was measured. Where p is narrower than q the
	// leeway is less, since q then draws where p has little mass.
	watchesPerSkew  = 1000
	wider, narrower = 2, 1.25
)

// reach returns the share of its allowance that the error takes, with margin standard errors added.
func (d discrepancy) reach(margin float64) float64 {
	reach := (math.Abs(d.off) + margin*d.se) / allowed[d.stat]
	if math.IsNaN(reach) {
		return math.Inf(1)
	}
	return reach
}

func (d discrepancy) correctable() bool { return d.stat != statMean && !d.indirect }

// A verdict sums up all the discrepancies at one look.
type verdict struct {
	watches int
	unclear []discrepancy // those not clearly within their allowance
	skewed  int           // how many of those are beyond it, and correctable
}

func (v *verdict) consider(d discrepancy) {
	if d.reach(clearlyWithin) > 1 {
		v.unclear = append(v.unclear, d)
	}
	if d.correctable() && d.reach(0) > 1 {
		v.skewed++
	}
}

// leeway returns the multiple of its allowance that d may take.
func (v verdict) leeway(d discrepancy) float64 {
	switch {
	case !d.correctable() || v.skewed*watchesPerSkew > v.watches:
		return 1
	case d.off > 0:
		return wider
	}
	return narrower
}

// worst returns the discrepancy with the highest score, and whether that is above 1.
func (v verdict) worst(score func(discrepancy) float64) (worst discrepancy, found bool) {
	highest := 1.0
	for _, d := range v.unclear {
		if s := score(d); s > highest {
			worst, highest, found = d, s, true
		}
	}
	return worst, found
}

// clearPass reports whether every error is clearly within its allowance.
func (v verdict) clearPass() bool { return len(v.unclear) == 0 }

// clearFailure returns an error that is clearly beyond its allowance, if there is one.
func (v verdict) clearFailure() (discrepancy, bool) {
	return v.worst(func(d discrepancy) float64 { return d.reach(-clearlyBeyond) / v.leeway(d) })
}

// closeFailure goes by the estimates themselves, for when more draws are too dear.
// It returns an error that is beyond its allowance or too roughly known, if there is one.
func (v verdict) closeFailure() (discrepancy, bool) {
	return v.worst(func(d discrepancy) float64 { return max(d.reach(0)/v.leeway(d), d.se/(coarsest*allowed[d.stat])) })
}

// corrections returns the errors that may well be beyond their allowance, and can be corrected.
func (v verdict) corrections() map[aspect]float64 {
	corrections := map[aspect]float64{}
	for _, d := range v.unclear {
		if d.correctable() && d.reach(doubtfullyWithin) > 1 {
			corrections[d.aspect] = d.off
		}
	}
	return corrections
}
