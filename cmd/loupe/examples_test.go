package main

import (
	"fmt"
	"math"
	"testing"

	"github.com/loupe/loupe/internal/fixture"
)

const (
	examples  = "../../examples/"
	diagnosis = examples + "diagnosis/diagnosis.star"
)

// The reference is a Kalman filter on a grid of the two deviations.
func TestNileWithPriors(t *testing.T) {
	args := []string{examples + "nile/priors.star", "--data", examples + "nile/nile.csv"}
	a := infer(t, args...)
	near(t, "log evidence", a.LogEvidence, -644.4295, 0.03)
	a.meanSD(t, "level_sd", 40.66, 14.92, 1)
	a.meanSD(t, "noise_sd", 123.40, 12.40, 1)
	out, _ := loupe(t, exitAnswer, append([]string{"infer", "--json", "--method", "hmc", "--precision", "0.05"}, args...)...)
	contains(t, out, `"method":"hmc"`, `"divergences":0`, `"r_hat":1.0`, `"mean_se":[`, `"ess":`)
	inOrder(t, pageOf(t, exitAnswer, append([]string{"infer"}, args...)...), "100 Gaussian coordinates eliminated")
}

func TestNile(t *testing.T) {
	a := infer(t, examples+"nile/nile.star", "--data", examples+"nile/nile.csv")
	if a.Method != "exact" || !a.Exact || !a.Converged || a.EvidenceKind != "relative" || len(a.Variables) != 100 || a.Variables["level[0]"].Kind != "gaussian" {
		t.Errorf("got %+v", a)
	}
	near(t, "log evidence", a.LogEvidence, -632.5456251, 1e-7)
	a.meanSD(t, "level[0]", 1111.668319, math.Sqrt(4032.157942), 1e-6)
	a.meanSD(t, "level[49]", 834.763259, math.Sqrt(2326.756870), 1e-6)
	a.meanSD(t, "level[99]", 798.370293, math.Sqrt(4032.157942), 1e-6)
}

func TestNileFit(t *testing.T) {
	a := infer(t, examples+"nile/nile.star", "--data", examples+"nile/nile.csv", "--fit", "--set", "level_var=10", "--set", "noise_var=100")
	near(t, "level_var", a.Params["level_var"], 1469.176, 0.1)
	near(t, "noise_var", a.Params["noise_var"], 15098.518, 0.5)
}

func TestDiagnosis(t *testing.T) {
	a := infer(t, diagnosis, "--observe", "starts=no", "--observe", "lights=dim", "--map")
	// Sum over age and starter, for each state of the battery.
	good := 0.05 * (0.7*0.98*(0.99*0.01+0.01*0.7) + 0.3*0.8*(0.9*0.01+0.1*0.7))
	flat := 0.9 * (0.7*0.02*(0.99*0.95+0.01) + 0.3*0.2*(0.9*0.95+0.1))
	near(t, "P(flat)", a.Variables["battery"].Probs[1], flat/(good+flat), 1e-12)
	near(t, "log evidence", a.LogEvidence, math.Log(good+flat), 1e-12)
	if got := fmt.Sprint(a.MAP); got != "map[age:old battery:flat starter:good]" {
		t.Errorf("MAP = %s", got)
	}
}

func TestTracking(t *testing.T) {
	const fixes = examples + "tracking/fixes.csv"
	a := infer(t, examples+"tracking/tracking.star", "--data", fixes)
	if !a.Exact || len(a.Variables) != 60+8 {
		t.Errorf("exact %v, with %d variables", a.Exact, len(a.Variables))
	}
	for d, name := range []string{"true_east", "true_north"} {
		for i, truth := range column(t, readCSV(t, fixes), name) {
			v := a.Variables[fmt.Sprintf("state[%d]", i)]
			near(t, name, v.Mean[d], truth, 3.5*math.Sqrt(v.Cov[d][d]))
		}
	}
}

// The reference is importance sampling in SciPy, with a million draws of a t
// distribution about the mode.
func TestSkill(t *testing.T) {
	a := infer(t, examples+"skill/skill.star", "--data", examples+"skill/games.csv", "--particles", "4000")
	near(t, "log evidence", a.LogEvidence, -26.585, 4*a.LogEvidenceSE)
	a.meanSD(t, "Ada over Bo", 0.910, 0.419, 0.04)
}

// The reference values below each come from two independent programs.

func TestCO2(t *testing.T) {
	a := infer(t, fixture.Shared(t, "models/co2.star"), "--data", fixture.Shared(t, "data/series/co2.csv"))
	near(t, "log evidence", a.LogEvidence, -1391.874133, 1e-6)
	a.meanSD(t, "state[0]", 314.474798, math.Sqrt(0.13286879), 1e-6)
	a.meanSD(t, "state[2283]", 372.445920, math.Sqrt(0.13139946), 1e-6)
	a.meanSD(t, "co2[6]", 317.289219, math.Sqrt(0.15241281), 1e-6)
	near(t, "slope", a.Variables["state[0]"].Mean[1], 0.02539251, 1e-8)
}

func TestAsia(t *testing.T) {
	a := infer(t, fixture.Shared(t, "data/bif/asia.bif"), "--observe", "asia=yes", "--observe", "dysp=yes")
	near(t, "evidence", math.Exp(a.LogEvidence), 0.004501375, 1e-9)
	near(t, "P(lung)", a.Variables["lung"].Probs[0], 0.09952515, 1e-8)
}

func TestSchools(t *testing.T) {
	a := infer(t, fixture.Shared(t, "models/schools.star"))
	near(t, "log evidence", a.LogEvidence, -31.311347, 4*a.LogEvidenceSE)
	a.meanSD(t, "mu", 4.396821, 3.317704, 0.2)
	a.meanSD(t, "tau", 3.597705, 3.219958, 0.2)
	if v := a.Variables["mu"]; a.Method != "particles" || v.Kind != "sample" || v.ESS < 100 {
		t.Errorf("method %s, mu %+v", a.Method, v)
	}
}

func TestVolatility(t *testing.T) {
	a := infer(t, fixture.Shared(t, "models/volatility.star"), "--data", fixture.Shared(t, "data/series/gbp_returns.csv"), "--only", "h[375]")
	near(t, "log evidence", a.LogEvidence, -492.45424, 4*a.LogEvidenceSE)
	a.meanSD(t, "h[375]", -1.687620, 0.344279, 0.04)
}
