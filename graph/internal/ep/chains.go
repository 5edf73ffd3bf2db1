package ep

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// The chains are split Hamiltonian Monte Carlo (Shahbaba, Lan, Johnson and Neal,
// 2014), with q's precision for a mass matrix. Under q alone the flow is a rotation
// of position into velocity, which is followed exactly, and the residual kicks it:
//
//	x′ = v,  v′ = −x + Σ·∇r(x),  Σ = L·Lᵀ the covariance of q.
//
// A trajectory is a quarter turn. With no residual it would end at its first
// velocity, a fresh draw from q. So each draw from p has a twin from q that differs
// from it only by the kicks, and their difference has little noise: a coupling
// control variate (Piponi, Hoffman and Sountsov, "Hamiltonian Monte Carlo swindles", 2020).
//
// There is no Metropolis step, since one rejection parts the twins in every
// coordinate. The kicks are made finer instead, until they conserve energy.

const (
	// The number of kicks in a trajectory doubles from the fewest. Three overstate a skew by 4%.
	fewestKicks, mostKicks = 3, 24
	// maxEnergyError bounds the root mean square error in a trajectory's energy, as a
	// share of the residual's standard deviation, or of 1 if that is more.
	maxEnergyError = 0.3
	// warmUp is the number of trajectories that do not count. Each forgets all of its
	// start but what the kicks carry over.
	warmUp = 2
	// correlationTime allows for that carrying over in the standard errors.
	correlationTime = 1.5
	// kickBias is the share of E_p r − E_q r by which finite kicks may move the evidence.
	kickBias = 0.02
)

// A flightLog sums over a crew's trajectories.
type flightLog struct {
	flown, stopped float64 // all, and those that ended where p is zero
	squaredErrors  float64 // in the energy of the rest
}

// errCoarse says that the kicks are too coarse to follow p.
var errCoarse = errors.New("energy is not conserved")

// couple tests q by chains on p that start from its draws.
func (t *trial) couple() (finding, error) {
	for kicks := fewestKicks; ; kicks *= 2 {
		found, err := t.coupleWith(kicks)
		if !errors.Is(err, errCoarse) {
			return found, err
		}
		if kicks == mostKicks {
			d, _ := t.judge(float64(len(t.fromP())), correlationTime).closeFailure()
			v := max(t.variableOf(d.coordinate), t.Vars[0])
			return found, t.doubtOn(v, "the joint density bends too sharply for chains that start from the approximation")
		}
		if err := t.startAfresh(); err != nil {
			return found, err
		}
	}
}

func (t *trial) coupleWith(kicks int) (finding, error) {
	t.reset()
	if err := t.repeat(warmUp*numCrews*t.lanes, func(w *worker, c *crew) { t.fly(w, c, kicks, false) }); err != nil {
		return finding{}, err
	}
	for done, draws := 0, firstLook; ; done, draws = draws, 2*draws {
		if err := t.repeat(draws-done, func(w *worker, c *crew) { t.fly(w, c, kicks, true) }); err != nil {
			return finding{}, err
		}
		t.report(draws)
		if err := t.checkSupport(); err != nil {
			return finding{}, err
		}
		if !t.conservesEnergy() {
			return finding{}, errCoarse
		}
		v := t.judge(float64(draws), correlationTime)
		if d, failed := v.clearFailure(); failed {
			return finding{}, t.reject(d)
		}
		d, failed := v.closeFailure()
		if draws >= minDraws && v.clearPass() || draws >= t.usualDraws && !failed {
			return finding{fmt.Sprintf("%d draws of coupled Hamiltonian chains", draws), t.bridge(), v.corrections()}, nil
		}
		if draws == overtime*t.usualDraws {
			return finding{}, t.reject(d)
		}
	}
}

func (t *trial) conservesEnergy() bool {
	var all flightLog
	for i := range t.crews {
		f := t.crews[i].flight
		all = flightLog{all.flown + f.flown, all.stopped + f.stopped, all.squaredErrors + f.squaredErrors}
	}
	// A far tail of r under q, or a chain that has run away, can inflate either spread alone.
	spread := max(1, min(stat.StdDev(finite(t.fromP()), nil), stat.StdDev(finite(t.fromQ()), nil)))
	return all.stopped <= 2*maxOutsideAny*all.flown && math.Sqrt(all.squaredErrors/(all.flown-all.stopped)) <= maxEnergyError*spread
}

func finite(x []float64) []float64 {
	return slices.DeleteFunc(x, func(x float64) bool { return !special.Finite(x) })
}

// bridge estimates log E_q[exp r] from both sets of draws.
func (t *trial) bridge() divergence.Estimate {
	fromQ, fromP := t.fromQ(), finite(t.fromP())
	e, err := divergence.BridgeLogZ(fromQ, fromP)
	if err != nil {
		return divergence.Estimate{SE: math.Inf(1)}
	}
	// Twins err together, which at worst doubles the variance.
	noise := math.Sqrt(2*correlationTime) * e.SE
	e.SE = math.Hypot(noise, kickBias*(stat.Mean(fromP, nil)-stat.Mean(finite(fromQ), nil)))
	return e
}

// fly takes each of a crew's lanes along one trajectory, and records the draws if they count.
func (t *trial) fly(w *worker, c *crew, kicks int, counts bool) {
	var room [3][maxLanes]float64
	twinLogs, logs, work := room[0][:t.lanes], room[1][:t.lanes], room[2][:t.lanes]
	w.fresh = append(w.fresh[:0], c.x...)
	t.draw(w, c, w.fresh, twinLogs)
	w.proposal, w.velocity = append(w.proposal[:0], c.x...), append(w.velocity[:0], w.fresh...)
	t.integrate(w, work, kicks)
	t.res.logs(w, logs, c.blame, w.proposal)
	for lane, log := range logs {
		c.flight.flown++
		if math.IsInf(log, -1) {
			// Staying put is the Metropolis rule for a wall.
			c.flight.stopped++
			for i := lane; i < len(c.x); i += t.lanes {
				w.proposal[i] = c.x[i]
			}
			continue
		}
		if !math.IsInf(c.logs[lane], -1) {
			energyError := work[lane] - (log - c.logs[lane])
			c.flight.squaredErrors += energyError * energyError
		}
		c.logs[lane] = log
	}
	c.x, w.proposal = w.proposal, c.x
	if !counts {
		return
	}
	c.fromQ, c.fromP = append(c.fromQ, twinLogs...), append(c.fromP, c.logs...)
	z := w.projected.Size(4, t.lanes)
	for i := range t.watches {
		project(z[0], t.watches[i].z, c.x)
		project(z[1], t.watches[i].z, w.fresh)
		c.gaps[i].addPairs(z[0], z[1], z[2], z[3])
	}
}

// integrate moves w.proposal and w.velocity through a quarter turn. It adds to work,
// by lane, the kinetic energy that the kicks give, which should be the gain in r.
func (t *trial) integrate(w *worker, work []float64, kicks int) {
	h := math.Pi / 2 / float64(kicks)
	w.force = append(w.force[:0], w.proposal...)
	x, v, f := w.proposal, w.velocity, w.force
	rotate(x, v, h/2)
	for k := range kicks {
		t.res.gradient(w, f, x, t.lanes)
		addDots(work, h, v, f)
		t.res.root.MulTransposed(f, t.scratch(w), t.lanes)
		addDots(work, h*h/2, f, f)
		t.res.root.Mul(f, t.scratch(w), t.lanes)
		vec.AddScaled(v, v, h, f)
		if k < kicks-1 {
			rotate(x, v, h)
		}
	}
	rotate(x, v, h/2)
}

// rotate turns (x, v) by an angle, as three shears.
func rotate(x, v []float64, angle float64) {
	shear := math.Tan(angle / 2)
	vec.AddScaled(x, x, shear, v)
	vec.AddScaled(v, v, -math.Sin(angle), x)
	vec.AddScaled(x, x, shear, v)
}

// addDots adds to each lane of dst a multiple of the inner product of that lane of x and of y.
func addDots(dst []float64, scale float64, x, y []float64) {
	for at := 0; at < len(x); at += len(dst) {
		a, b := x[at:][:len(dst)], y[at:][:len(dst)]
		for lane := range dst {
			dst[lane] += scale * a[lane] * b[lane]
		}
	}
}
