package outcome

import (
	"encoding/json"
	"io"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/cmd/loupe/internal/format"
	"github.com/loupe/loupe/graph"
)

// WriteJSON writes one object, a variable a line, without holding it in memory.
func (o *Outcome) WriteJSON(w io.Writer) error {
	head, err := json.Marshal(o.head())
	if err != nil {
		return err
	}
	if _, err := w.Write(head[:len(head)-1]); err != nil {
		return err
	}
	if err := o.writeObject(w, "variables", appendPosterior); err != nil {
		return err
	}
	if o.MAP {
		if err := o.writeObject(w, "map", appendMode); err != nil {
			return err
		}
	}
	_, err = io.WriteString(w, "}\n")
	return err
}

type head struct {
	Method        string                   `json:"method"`
	Exact         bool                     `json:"exact"`
	Converged     bool                     `json:"converged"`
	LogEvidence   format.Number            `json:"log_evidence"`
	LogEvidenceSE format.Number            `json:"log_evidence_se"`
	EvidenceKind  graph.EvidenceKind       `json:"evidence_kind"`
	Chains        *chains                  `json:"chains,omitzero"`
	Params        map[string]format.Number `json:"params"`
	ParamsSE      map[string]format.Number `json:"params_se,omitempty"`
	Warnings      []string                 `json:"warnings"`
	Seconds       Seconds                  `json:"seconds"`
}

// chains are the diagnostics of all the parts that ran Hamiltonian chains, at their worst.
type chains struct {
	Count       int     `json:"count"`
	Draws       int     `json:"draws"`
	ESS         float64 `json:"ess"`
	RHat        float64 `json:"r_hat"`
	Divergences int     `json:"divergences"`
}

// chains returns nil if no part ran any.
func (o *Outcome) chains() (worst *chains) {
	for _, p := range o.Diagnostics.Parts {
		if p.Chains == 0 {
			continue
		}
		if worst == nil {
			worst = &chains{ESS: math.Inf(1)}
		}
		if p.ESS < worst.ESS {
			worst.Count, worst.Draws, worst.ESS = p.Chains, p.Particles, p.ESS
		}
		worst.RHat, worst.Divergences = max(worst.RHat, p.RHat), worst.Divergences+p.Divergences
	}
	return worst
}

func (o *Outcome) head() head {
	d := &o.Diagnostics
	h := head{
		Method: o.Method(), Exact: d.Exact, Converged: d.Converged,
		LogEvidence: format.Number(o.Result.LogEvidence()), LogEvidenceSE: format.Number(d.LogEvidenceSE), EvidenceKind: d.EvidenceKind,
		Params: map[string]format.Number{}, ParamsSE: map[string]format.Number{},
		Warnings: append([]string{}, d.Warnings...), Seconds: o.Seconds, Chains: o.chains(),
	}
	if d.EvidenceKind == graph.Unavailable {
		h.LogEvidence, h.LogEvidenceSE = format.Number(math.NaN()), format.Number(math.NaN())
	}
	for _, p := range o.Params {
		h.Params[p.Name] = format.Number(p.Value)
		if p.Learned {
			h.ParamsSE[p.Name] = format.Number(p.SE)
		}
	}
	return h
}

// writeObject writes a member whose own members are the variables.
func (o *Outcome) writeObject(w io.Writer, key string, appendValue func(b []byte, p *Posterior) []byte) error {
	if _, err := io.WriteString(w, ",\n \""+key+"\":{"); err != nil {
		return err
	}
	err := o.writeEach(w, func(b []byte, p *Posterior) []byte {
		if p.Var != o.Vars[0] {
			b = append(b, ',')
		}
		b = format.AppendJSONString(append(b, "\n  "...), p.Var.Name())
		return appendValue(append(b, ':'), p)
	})
	if err == nil {
		_, err = io.WriteString(w, "}")
	}
	return err
}

func appendPosterior(b []byte, p *Posterior) []byte {
	b = format.AppendJSONString(append(b, `{"kind":`...), p.Kind)
	if p.Probs != nil {
		b = format.AppendJSONList(append(b, `,"states":`...), p.Var.States(), format.AppendJSONString)
		b = format.AppendJSONNumbers(append(b, `,"probs":`...), p.Probs)
		return append(appendAccuracy(b, p, `,"probs_se":`), '}')
	}
	b = append(format.AppendJSONNumbers(append(b, `,"mean":`...), p.Mean), `,"cov":[`...)
	for row := range slices.Chunk(p.Cov, len(p.Mean)) {
		b = append(format.AppendJSONNumbers(b, row), ',')
	}
	b[len(b)-1] = ']'
	return append(appendAccuracy(b, p, `,"mean_se":`), '}')
}

// appendAccuracy appends the Monte Carlo errors, under key, and the diagnostics of the draws, if there are any.
func appendAccuracy(b []byte, p *Posterior, key string) []byte {
	var a graph.Accuracy
	var paretoK float64
	if s, ok := p.belief.(*belief.Sample); ok {
		d := s.Diagnostics()
		a, paretoK = graph.Accuracy{SE: s.MeanSE(), ESS: d.ESS}, d.ParetoK
	} else if p.part != nil && p.part.Particles > 0 {
		a, _ = p.result.Accuracy(p.Var)
		paretoK = p.part.ParetoK
	}
	if a.SE == nil {
		return b
	}
	b = format.AppendJSONNumbers(append(b, key...), a.SE)
	b = format.AppendJSONNumber(append(b, `,"ess":`...), a.ESS)
	if a.RHat > 0 {
		return format.AppendJSONNumber(append(b, `,"r_hat":`...), a.RHat)
	}
	return format.AppendJSONNumber(append(b, `,"pareto_k":`...), paretoK)
}

// appendMode appends a state's name, a number, or a list of numbers.
func appendMode(b []byte, p *Posterior) []byte {
	switch {
	case p.Mode == nil:
		return append(b, "null"...)
	case p.Probs != nil:
		return format.AppendJSONString(b, p.Var.States()[int(p.Mode[0])])
	case len(p.Mode) == 1:
		return format.AppendJSONNumber(b, p.Mode[0])
	}
	return format.AppendJSONNumbers(b, p.Mode)
}
