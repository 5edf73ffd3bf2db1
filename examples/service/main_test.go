package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/loupe/loupe/graph/stream"
)

var kills = flag.Int("kills", 3, "how often to kill the service")

var vehicles = flag.Int("vehicles", 2, "how many vehicles must not be lost")

const asService = "LOUPE_TEST_AS_SERVICE"

func TestMain(m *testing.M) {
	if os.Getenv(asService) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// journey returns a slalom's fixes at irregular times, one in twenty of them
// wild, and the true positions.
func journey(n int, rng *rand.Rand) (fixes []fix, truth [][]float64) {
	x, time := []float64{3000 * rng.NormFloat64(), 3000 * rng.NormFloat64(), 12, 5, 0}, 1e9
	for range n {
		dt, noise := 0.5+rng.Float64(), fixScale
		x[4], time = 0.15*math.Sin(time/15), time+dt
		if turn(x, x, dt); rng.Float64() < 0.05 {
			noise = 200
		}
		fixes = append(fixes, fix{time, []float64{x[0] + noise*rng.NormFloat64(), x[1] + noise*rng.NormFloat64()}})
		truth = append(truth, []float64{x[0], x[1]})
	}
	return fixes, truth
}

func call(f *fleet, method, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	f.handler().ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(body)))
	return w
}

func TestItTracksThroughOutliers(t *testing.T) {
	f, rng := must(openFleet(filepath.Join(t.TempDir(), "fleet.json"))), rand.New(rand.NewPCG(1, 1))
	var squares, variances, n float64
	for v := range 6 {
		path := fmt.Sprint("/vehicles/", v)
		fixes, truth := journey(100, rng)
		for i, x := range fixes {
			var got answer
			if w := call(f, "POST", path, string(must(json.Marshal([]fix{x})))); w.Body.String() != `{"refused":{}}`+"\n" {
				t.Fatal(w.Body)
			}
			if err := json.Unmarshal(call(f, "GET", path+"?at="+strconv.FormatFloat(x.Time, 'f', -1, 64), "").Body.Bytes(), &got); err != nil {
				t.Fatal(err)
			}
			for d := 0; d < 2 && i >= 20; d++ {
				off := got.Mean[d] - truth[i][d]
				squares, variances, n = squares+off*off, variances+got.Covariance[d][d], n+1
			}
		}
	}
	miss, claimed := math.Sqrt(squares/n), math.Sqrt(variances/n)
	t.Logf("off by %.2f m, and claims %.2f m", miss, claimed)
	if miss > fixScale || miss > 1.2*claimed {
		t.Error("want better than a good fix, and no worse than claimed")
	}
}

// follow returns the fixes, from the tenth on, at which a track is astray: off by
// over 30 m and five of its own deviations. It is an error if the track refuses a
// fix, or is lost: off by over 30 m at each of the last three.
func follow(model *stream.Model, fixes []fix, truth [][]float64) (astray []int, err error) {
	var t track
	nearest := math.Inf(1)
	for i, x := range fixes {
		err := t.add(model, stream.Reading{Time: x.Time, Value: x.Position})
		if err != nil {
			return nil, fmt.Errorf("fix %d: %w", i, err)
		}
		moments := must(t.Stream.Marginal(nil))
		off, sd := math.Hypot(moments[0]-truth[i][0], moments[1]-truth[i][1]), math.Sqrt(moments[dim]+moments[2*dim+1])
		if i >= 10 && off > max(30, 5*sd) {
			astray = append(astray, i)
		}
		if i >= len(fixes)-3 {
			nearest = min(nearest, off)
		}
	}
	if nearest > 30 {
		return astray, fmt.Errorf("it ends %.0f m off", nearest)
	}
	return astray, nil
}

func TestNoVehicleIsLost(t *testing.T) {
	model := must(newModel())
	for v := range *vehicles {
		fixes, truth := journey(40, rand.New(rand.NewPCG(3, uint64(v))))
		astray, err := follow(model, fixes, truth)
		if err != nil {
			t.Errorf("vehicle %d: %v", v, err)
		}
		if astray != nil {
			t.Logf("vehicle %d was astray at fixes %v", v, astray)
		}
	}
}

// A young track cannot tell a wild fix from a true one, so it must keep both in mind.
func TestWildFirstFixesAreLivedDown(t *testing.T) {
	model := must(newModel())
	for _, wild := range [][]int{{0}, {0, 1}, {0, 2}} {
		rng := rand.New(rand.NewPCG(4, 4))
		fixes, truth := journey(15, rng)
		for _, i := range wild {
			fixes[i].Position = []float64{truth[i][0] + 200*rng.NormFloat64(), truth[i][1] + 200*rng.NormFloat64()}
		}
		astray, err := follow(model, fixes, truth)
		if astray != nil || err != nil {
			t.Errorf("wild fixes %v: astray at %v, %v", wild, astray, err)
		}
	}
}

// The checkpoint is from a service that kept one Gaussian. It holds the first 20 fixes of this journey.
func TestAnOldCheckpointResumes(t *testing.T) {
	f := must(openFleet(filepath.Join("testdata", "fleet-v1.json")))
	fixes, truth := journey(21, rand.New(rand.NewPCG(5, 5)))
	err := f.add("a", fixes[20])
	got := must(f.belief("a", ""))
	if off := math.Hypot(got.Mean[0]-truth[20][0], got.Mean[1]-truth[20][1]); err != nil || off > 3*fixScale || got.Covariance[2][2] > 5 {
		t.Errorf("got %v, %v, which is %.1f m off", got, err, off)
	}
}

func TestBadRequests(t *testing.T) {
	f := must(openFleet(filepath.Join(t.TempDir(), "fleet.json")))
	for _, c := range []struct {
		method, path, body string
		code               int
		text               string
	}{
		{"POST", "/vehicles/a", `[{"time": 100, "position": [0, 0]}, {"time": 1, "position": [0, 0]}]`, 200, `{"1":"reading at time 1: too late`},
		{"POST", "/vehicles/a", `[{"time": 100, "position": [0, 1]}]`, 200, "conflict"},
		{"POST", "/vehicles/a", `[{"time": 1e15, "position": [0, 0]}]`, 200, "future"},
		{"POST", "/vehicles/b", `[{"time": 1}]`, 200, "0 values"},
		{"POST", "/vehicles/a", `[{"when": 1}]`, 400, "when"},
		{"POST", "/vehicles/" + strings.Repeat("a", 65), `[]`, 400, "name"},
		{"POST", "/vehicles/a", "[" + strings.Repeat(" ", maxBody), 413, "too large"},
		{"GET", "/vehicles/a?at=NaN", "", 400, "not finite"},
		{"GET", "/vehicles/b", "", 404, "no such"},
	} {
		if w := call(f, c.method, c.path, c.body); w.Code != c.code || !strings.Contains(w.Body.String(), c.text) {
			t.Errorf("got %d %s, want %d and %q", w.Code, w.Body, c.code, c.text)
		}
	}
}

// launch starts the service as a process of its own, which checkpoints all the time.
func launch(t *testing.T, path string) (cmd *exec.Cmd, url string) {
	cmd = exec.CommandContext(t.Context(), must(os.Executable()), "-port=0", "-every=2ms", "-checkpoint="+path)
	cmd.Env, cmd.Stderr = append(os.Environ(), asService+"=1"), os.Stderr
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd, strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))
}

func post(url, body string) bool {
	r, err := http.Post(url, "application/json", strings.NewReader(body))
	return err == nil && r.Body.Close() == nil && r.StatusCode == http.StatusOK
}

func TestKilledAndRestartedEndsAsIfUndisturbed(t *testing.T) {
	type request struct{ path, body string }
	var requests []request
	rng := rand.New(rand.NewPCG(2, 2))
	var journeys [3][]fix
	for v := range journeys {
		journeys[v], _ = journey(8**kills, rng)
	}
	for i := range journeys[0] {
		for v, fixes := range journeys {
			if j := i + rng.IntN(3); j < len(fixes) { // some arrive late
				fixes[i], fixes[j] = fixes[j], fixes[i]
			}
			requests = append(requests, request{fmt.Sprint("/vehicles/", v), string(must(json.Marshal(fixes[i : i+1])))})
		}
		if i%5 == 4 || i == len(journeys[0])-1 {
			requests = append(requests, request{"/checkpoint", ""})
		}
	}

	calm := must(openFleet(filepath.Join(t.TempDir(), "calm.json")))
	for _, r := range requests {
		call(calm, "POST", r.path, r.body)
	}

	path, lives := filepath.Join(t.TempDir(), "killed.json"), 0
	for durable := 0; durable < len(requests); lives++ {
		cmd, url := launch(t, path)
		last := durable + rng.IntN(40)
		for i := durable; i < len(requests); i++ {
			if i == last && lives < *kills {
				go func() { _ = cmd.Process.Kill() }() // it lands during some later request, or checkpoint
			}
			if !post(url+requests[i].path, requests[i].body) {
				break
			}
			if requests[i].path == "/checkpoint" {
				durable = i + 1
			}
		}
		_, _ = cmd.Process.Kill(), cmd.Wait() // both report that it was killed
		if lives > *kills {
			t.Fatal("the service failed by itself")
		}
	}
	if t.Logf("%d lives for %d requests", lives, len(requests)); lives < 2 || !bytes.Equal(must(os.ReadFile(path)), must(os.ReadFile(calm.path))) {
		t.Error("want a restart, and the same checkpoint")
	}
}
