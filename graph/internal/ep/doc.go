// Package ep is expectation propagation and loopy propagation on real variables.
//
// # The model
//
// Each node that is not linear-Gaussian gets a Gaussian stand-in from package
// site. A transition, which is a function of its inputs plus Gaussian noise, is
// linearised about the belief on those inputs. Anything else is a product of
// sites, each matched to its tilted moments. Nodes whose sites share their
// variables are gathered, so ten thousand rows of a regression cost the Gaussian
// algebra one node. That leaves a linear-Gaussian graph of units (model.go).
//
// # The iteration
//
// A step finds the beliefs under the current stand-ins, and refits them all:
//
//	stand-ins ──(a Gaussian engine)──▶ beliefs on units ──(package site)──▶ stand-ins
//
// [Plan] takes the beliefs from the exact sweeps of package gauss (joint.go), so
// they keep every correlation. [PlanLoopy] passes messages between single
// variables (loopy.go), which is factorised EP, or with no sites Gaussian belief
// propagation. Package iterate drives both to their fixed points. Stand-ins start
// at 1 where that is safe, and otherwise from a filter's pass (start.go).
//
// # The audit
//
// At the fixed point each stand-in is compared with what it stands for, and a bad
// one is an error (audit.go, shared.go). The evidence is
//
//	log Z = log ∫ Π stand-ins + Σ log E[site / stand-in].
//
// # The test
//
// Those checks see one site at a time. Unless EP was asked for by name, the fixed
// point q must also pass a test against the joint density p = Z·q·exp(r) (verify.go):
//
//   - Coordinates that carry only walls are integrated out (leaf.go), which leaves
//     the residual r smooth (residual.go).
//   - Each coordinate's mean, deviation and tails under p are compared with q's
//     (gaps.go, verdict.go), by importance weights (weights.go) or else by chains
//     that are coupled to draws from q (chains.go).
//   - Dispersed restarts look for other modes (modes.go).
//
// The answer is then held to the support of p (support.go).
//
// # Fitted factors
//
// These are at last replaced by each of their variants in turn, and the
// spread of the answers joins the posterior and the evidence (variants.go).
package ep
