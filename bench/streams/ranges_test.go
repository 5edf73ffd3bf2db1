package main

import "testing"

func TestRangeUpdatesMatchQuadrature(t *testing.T) {
	for beacons, n := range map[int]int{2: int(spellings), 3: 2} {
		wrong, refused := tryRanges(beacons, n)
		if len(wrong)+len(refused) > 0 {
			t.Errorf("%d beacons: wrong: %q; refused: %q", beacons, wrong, refused)
		}
	}
}
