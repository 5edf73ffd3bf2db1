package main

import "testing"

func TestRangeUpdatesMatchQuadrature(t *testing.T) {
	for _, beacons := range []int{2, 3} {
		wrong, refused := tryRanges(beacons, int(spellings))
		if len(wrong)+len(refused) > 0 {
			t.Errorf("%d beacons: wrong: %q; refused: %q", beacons, wrong, refused)
		}
	}
}
